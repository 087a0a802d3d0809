/* Keeps an eye on objects of the job's without holding a reference to them. A reference would put off a finalizer, and
 * NumPy refuses to resize an array that has one too many, even a weak one.
 *
 * While anything is borrowed, a hook on the interpreter's allocator hears when its memory is given back. Until then
 * that memory is the object, or lies in its type's free list, or is a newer object of the same type. */
#include "helper.h"

enum { MAX_LOANS = 640, FILTER_SIZE = 4096, OBJECT_DOMAIN = 2, TYPE_FREE_OFFSET = 320 };
/* A block begins one or two such headers before an object that the collector knows. */
enum { HEADER_BYTES = 16 };
/* A free list keeps 0 or an address in place of the count, and no address is so low. */
enum { MOST_REFERENCES = 1 << 22 };

typedef struct {
    PyObject *object; /* NULL in a free place */
    const void *type; /* NULL once the object has gone */
    uintptr_t blocks[2];
} Loan;

/* Guarded by the GIL. */
static struct {
    Loan loans[MAX_LOANS];
    int count;
    uint16_t filter[FILTER_SIZE]; /* how many loans may have such a block */
    PyAllocator next;
    bool is_hooked;
} lent;

static uint16_t *filter_of(uintptr_t block) {
    return &lent.filter[block / HEADER_BYTES % FILTER_SIZE];
}

static void note_gone(const void *block) {
    for (Loan *loan = lent.loans; *filter_of((uintptr_t)block) && loan < lent.loans + MAX_LOANS; loan++)
        if (loan->blocks[0] == (uintptr_t)block || loan->blocks[1] == (uintptr_t)block)
            loan->type = NULL;
}

static void on_free(void *context, void *block) {
    note_gone(block);
    lent.next.free(context, block);
}

static void *on_realloc(void *context, void *block, size_t bytes) {
    note_gone(block);
    return lent.next.realloc(context, block, bytes);
}

static bool hook_comes_first(void) {
    PyAllocator first;
    py.PyMem_GetAllocator(OBJECT_DOMAIN, &first);
    return first.free == on_free;
}

/* A hook that tracemalloc has covered cannot be taken off, and a second one would call itself. */
static bool hook(void) {
    if (!lent.is_hooked) {
        py.PyMem_GetAllocator(OBJECT_DOMAIN, &lent.next);
        PyAllocator ours = lent.next;
        ours.realloc = on_realloc;
        ours.free = on_free;
        py.PyMem_SetAllocator(OBJECT_DOMAIN, &ours);
        lent.is_hooked = true;
    }
    return hook_comes_first();
}

LoanNumber borrowed_begin(PyObject *object) {
    void (*frees)(void *) = *(void (*const *)(void *))((const char *)object->type + TYPE_FREE_OFFSET);
    bool is_collected = frees == py.PyObject_GC_Del;
    if (lent.count == MAX_LOANS || !(is_collected || frees == py.PyObject_Free) || !hook())
        return NO_LOAN;
    Loan *loan = lent.loans;
    while (loan->object)
        loan++;
    uintptr_t header = is_collected ? HEADER_BYTES : 0;
    *loan = (Loan){object, object->type, {(uintptr_t)object - header, (uintptr_t)object - 2 * header}};
    ++*filter_of(loan->blocks[0]);
    ++*filter_of(loan->blocks[1]);
    lent.count++;
    return (LoanNumber)(loan - lent.loans) + 1;
}

void borrowed_check(void) {
    if (lent.count && !hook_comes_first())
        for (Loan *loan = lent.loans; loan < lent.loans + MAX_LOANS; loan++)
            loan->type = NULL;
}

PyObject *borrowed_object(LoanNumber number) {
    Loan *loan = number == NO_LOAN ? NULL : &lent.loans[number - 1];
    if (!loan || !loan->type)
        return NULL;
    if (loan->object->references <= 0 || loan->object->references >= MOST_REFERENCES ||
        loan->object->type != loan->type)
        loan->type = NULL;
    return loan->type ? loan->object : NULL;
}

void borrowed_end(LoanNumber number) {
    if (number == NO_LOAN)
        return;
    Loan *loan = &lent.loans[number - 1];
    --*filter_of(loan->blocks[0]);
    --*filter_of(loan->blocks[1]);
    *loan = (Loan){0};
    if (--lent.count == 0 && hook_comes_first()) {
        py.PyMem_SetAllocator(OBJECT_DOMAIN, &lent.next);
        lent.is_hooked = false;
    }
}
