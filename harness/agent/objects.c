/* Finds the description of the function at an address, for the unwinder, without taking any lock.
 *
 * libgcc's own search needs glibc 2.35 or else takes the loader's lock. A job may hold that lock while it waits for the
 * thread that is in malloc: threadpoolctl runs Python under it, and so waits for the GIL. */
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>

#include "stacks.h"

enum { KNOWN_OBJECTS = 32, MAX_OBJECTS = 1 << 14, HEADER_PAGE_BYTES = 4096, HINTS = 1 << 10 };

/* glibc's `struct dl_find_object`, which older headers lack. */
typedef struct {
    uint64_t flags;
    void *start, *end, *link_map;
    const void *frame_index;
    uint64_t reserved[7];
} FoundObject;

/* The section .eh_frame_hdr, in the one form that linkers write: a sorted table of offsets from its own start. */
typedef struct {
    uint8_t form[4];
    int32_t frames;
    uint32_t count;
    struct {
        int32_t function, description;
    } entries[];
} FrameIndex;

static const uint8_t INDEX_FORM[] = {1, 0x1B, 0x03, 0x3B};

/* How a function's description begins. `function` is an offset from that field. */
typedef struct {
    uint32_t length, common;
    int32_t function;
    uint32_t function_bytes;
} Description;

static int (*find_object)(void *address, FoundObject *found);

/* Before glibc 2.35: the code of the objects that were met last. */
static struct {
    Range ranges[KNOWN_OBJECTS];
    size_t count;
} known;

void objects_start(void) {
    find_object = (__typeof__(find_object))dlsym(RTLD_DEFAULT, "_dl_find_object");
}

static const FrameIndex *index_if_held(const ElfW(Phdr) * segments, size_t count, uintptr_t base, uintptr_t address) {
    const FrameIndex *index = NULL;
    bool holds = false;
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++) {
        holds |= segment->p_type == PT_LOAD && address - base - segment->p_vaddr < segment->p_memsz;
        if (segment->p_type == PT_GNU_EH_FRAME)
            index = (const FrameIndex *)(base + segment->p_vaddr);
    }
    return holds ? index : NULL;
}

/* `base` is a guess, and is believed only if an object begins there that holds the address. */
static const FrameIndex *index_from_header(uintptr_t base, uintptr_t address) {
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)base;
    if (base % HEADER_PAGE_BYTES || !readable_ask(base) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    /* patchelf, which wheels are mended with, moves the table of segments away from the first page. */
    uintptr_t segments = base + header->e_phoff, end = segments + header->e_phnum * sizeof(ElfW(Phdr));
    if (end > base + HEADER_PAGE_BYTES && (!readable_ask(segments) || !readable_ask(end - sizeof(uint64_t))))
        return NULL;
    return index_if_held((const ElfW(Phdr) *)segments, header->e_phnum, base, address);
}

/* Another thread may be changing the loader's list, so each link is tried before it is read. */
static uintptr_t nearest_base(uintptr_t address) {
    uintptr_t nearest = 0;
    const struct link_map *object = _r_debug.r_map;
    for (int left = MAX_OBJECTS; left > 0 && readable_ask((uintptr_t)object); left--, object = LOAD(object->l_next)) {
        uintptr_t base = LOAD(object->l_addr);
        nearest = base <= address && base > nearest ? base : nearest;
    }
    return nearest;
}

static const FrameIndex *index_by_search(uintptr_t address) {
    const ElfW(Phdr) *program = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    const FrameIndex *index = index_if_held(program, getauxval(AT_PHNUM), _r_debug.r_map->l_addr, address);
    for (const Range *range = known.ranges; !index && range < known.ranges + KNOWN_OBJECTS; range++)
        if (range_holds(*range, address))
            index = index_from_header(range->start, address);
    if (index)
        return index;
    uintptr_t base = nearest_base(address);
    index = index_from_header(base, address);
    if (index) /* the index lies after the code */
        known.ranges[known.count++ % KNOWN_OBJECTS] = (Range){base, (uintptr_t)index};
    return index;
}

static const FrameIndex *find_index(uintptr_t address) {
    if (!find_object)
        return index_by_search(address);
    FoundObject found;
    return find_object((void *)address, &found) == 0 ? found.frame_index : NULL;
}

static uintptr_t function_start(const FrameIndex *index, uint32_t entry) {
    return (uintptr_t)index + index->entries[entry].function;
}

/* PyTorch's index is huge, and a search of it misses the cache at each turn. So the answer that
 * this address had last time is tried first. It is checked, and cannot go stale. */
static uint32_t first_entry_after(const FrameIndex *index, uintptr_t address) {
    static uint32_t hints[HINTS];
    uint32_t *hint = &hints[agent_mix(0, address) % HINTS], after = 0;
    if (*hint && *hint < index->count && function_start(index, *hint - 1) <= address &&
        function_start(index, *hint) > address)
        return *hint;
    for (uint32_t high = index->count; after < high;) {
        uint32_t middle = after + (high - after) / 2;
        if (function_start(index, middle) > address)
            high = middle;
        else
            after = middle + 1;
    }
    return *hint = after;
}

Function objects_function(uintptr_t address) {
    const FrameIndex *index = find_index(address);
    if (!index || memcmp(index->form, INDEX_FORM, sizeof INDEX_FORM) != 0)
        return (Function){0};
    uint32_t after = first_entry_after(index, address);
    if (!after)
        return (Function){0};
    const Description *description = (const Description *)((uintptr_t)index + index->entries[after - 1].description);
    uintptr_t start = function_start(index, after - 1);
    if ((uintptr_t)&description->function + description->function != start ||
        address - start >= description->function_bytes)
        return (Function){0};
    return (Function){{start, start + description->function_bytes}, description};
}
