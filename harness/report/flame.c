#include "report/flame.h"

#include <string.h>

#include "report/wording.h"

enum { MAX_DEPTH = 128, MAX_FUNCTION_LETTERS = 80 };
/* Shares of the peak: a box under the first is never written, and one over the second always. */
static const double FINEST_DETAIL = 0.002, COARSEST_DETAIL = 0.05;

/* Calls from one line are one box, whatever their addresses. */
static bool is_same_box(const Flame *a, const Flame *b) {
    if (!a->frame || !b->frame)
        return a->name == b->name;
    const Frame *first = &a->frame->frame, *second = &b->frame->frame;
    return first->file == second->file && first->line == second->line && first->function == second->function &&
           first->module == second->module && (first->line || *first->function || first->offset == second->offset);
}

/* Adds `box.bytes` to the child that is like `box`, which moves forward to keep the order. */
static Flame *add_child(Flame *parent, Flame box) {
    Flame **link = &parent->children;
    while (*link && !is_same_box(*link, &box))
        link = &(*link)->next;
    Flame *child = *link;
    if (child) {
        *link = child->next;
        child->bytes += box.bytes;
        child->is_own |= box.is_own;
    } else {
        child = g_memdup2(&box, sizeof box);
    }
    for (link = &parent->children; *link && (*link)->bytes >= child->bytes;)
        link = &(*link)->next;
    child->next = *link;
    return *link = child;
}

/* What starts the user's code, and the interpreter's frames in between, are the same everywhere and say nothing. */
static void add_stack(Flame *box, const Stack *stack, double bytes, bool ends_at_site) {
    const OwnedFrame *site = stack_site_frame(stack);
    int depth = 0;
    for (size_t i = stack->count; i-- > 0 && depth < MAX_DEPTH;) {
        const OwnedFrame *frame = &stack->frames[i];
        bool is_own = frame == site || (frame->ownership == site->ownership && site->ownership >= OWNED_BY_PACKAGE);
        if (is_own || (depth ? frame->ownership != OWNED_BY_RUNTIME : frame->ownership == site->ownership)) {
            box = add_child(box, (Flame){.frame = frame, .purpose = box->purpose, .is_own = is_own, .bytes = bytes});
            depth++;
        }
        if (frame == site && ends_at_site)
            break;
    }
}

static void add_owner(Flame *root, const PeakOwner *owner) {
    Flame box = {.name = purpose_name(owner->purpose), .purpose = owner->purpose, .bytes = owner->bytes};
    Flame *parent = add_child(root, box);
    box.name = owner->process;
    if (owner->process)
        parent = add_child(parent, box);
    double left = owner->bytes;
    for (int i = 0; i < owner->stack_count; i++) {
        add_stack(parent, owner->stacks[i].stack, owner->stacks[i].bytes, false);
        left -= owner->stacks[i].bytes;
    }
    /* The line's slight stacks were not kept, and their bytes are the line's all the same. */
    if (left > 0)
        add_stack(parent, owner->stacks[0].stack, left, true);
}

Flame *flame_of(const Peak *peak, const char *name) {
    Flame *root = g_memdup2(&(Flame){.name = name, .bytes = peak->bytes}, sizeof *root), **last = &root->children;
    for (int i = 0; i < peak->owner_count; i++)
        add_owner(root, &peak->owners[i]);
    while (*last)
        last = &(*last)->next;
    if (peak->rest > 0)
        *last = g_memdup2(&(Flame){.name = "the rest", .bytes = peak->rest}, sizeof *root);
    return root;
}

void flame_free(Flame *flame) {
    for (Flame *next; flame; flame = next) {
        next = flame->next;
        flame_free(flame->children);
        g_free(flame);
    }
}

char *flame_text(const Flame *flame) {
    static const char INSTALLED[] = "-packages/";
    if (!flame->frame)
        return g_strdup(flame->name);
    Frame frame = flame->frame->frame;
    const char *installed = g_strrstr(frame.file, INSTALLED);
    frame.file = installed ? installed + strlen(INSTALLED) : wording_place(frame.file);
    g_autofree char *start =
        g_utf8_substring(frame.function, 0, MIN(g_utf8_strlen(frame.function, -1), MAX_FUNCTION_LETTERS));
    g_autofree char *function = g_strconcat(start, strlen(start) < strlen(frame.function) ? "..." : "", NULL);
    frame.function = function;
    return frame_text(&frame);
}

void flame_write(GString *out, const Flame *root, FlameWriter *write, size_t room) {
    size_t start = out->len;
    double share = FINEST_DETAIL;
    write(out, root, share * root->bytes);
    while (out->len - start > room && share < COARSEST_DETAIL) {
        share = MIN(2 * share, COARSEST_DETAIL);
        write(g_string_truncate(out, start), root, share * root->bytes);
    }
}
