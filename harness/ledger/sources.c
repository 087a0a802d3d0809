/* Whose a stack is, by its frames: the job's, a library's store's, or memcurve's own. A curve cannot tell them apart.
 */
#include <string.h>

#include "ledger/draft.h"

/* Under these a block is a tensor or a part of one, and the job's to keep, whichever library asked for it. */
static const char *const TENSOR_FRAMES[] = {"c10::alloc_cpu", "CPUAllocator::",    "CachingAllocator::", "TensorImpl",
                                            "StorageImpl",    "at::detail::empty", "at::_ops::empty",    NULL};
/* The libraries whose blocks the search for holders can weigh, beside the interpreter's own. */
static const char *const VISIBLE_LIBRARIES[] = {"_multiarray_umath", "libtorch", "libc10", NULL};

static bool holds_any(const char *text, const char *const *pieces) {
    while (*pieces && !strstr(text, *pieces))
        pieces++;
    return *pieces != NULL;
}

/* The place of the innermost of them, or the stack's length. */
static size_t tensor_depth(const Stack *stack) {
    size_t depth = 0;
    while (depth < stack->count && !holds_any(stack->frames[depth].frame.function, TENSOR_FRAMES))
        depth++;
    return depth;
}

static bool is_stores(const OwnedFrame *owned, const LibraryStore *store) {
    const char *const *pieces = (const char *const *)store->frames;
    const Frame *frame = &owned->frame;
    if (!*frame->module && owned->ownership == OWNED_BY_USER)
        return false;
    return holds_any(frame->function, pieces) || holds_any(*frame->module ? frame->module : frame->file, pieces);
}

static const LibraryStore *store_of(const GArray *stores, const Stack *stack, Role role) {
    bool on_device = role == ROLE_LIVE;
    if (!stores || (!on_device && role != ROLE_HEAP && role != ROLE_MAPPED && role != ROLE_RESIDENT))
        return NULL;
    size_t end = tensor_depth(stack);
    for (guint i = 0; i < stores->len; i++) {
        const LibraryStore *store = &g_array_index(stores, LibraryStore, i);
        for (size_t j = 0; j < end && store->kind != STORE_RING && (store->on_device || !on_device); j++)
            if (is_stores(&stack->frames[j], store))
                return store;
    }
    return NULL;
}

/* Our Python package calls the job's code, so only a block that it takes itself is ours. A mapping never is: any line
 * may be the one that needs a new arena for the job's objects. */
static bool is_observers(const Stack *stack, Role role) {
    if (role != ROLE_HEAP && role != ROLE_MAPPED)
        return false;
    bool is_innermost = true;
    for (const OwnedFrame *owned = stack->frames; owned < stack->frames + stack->count; owned++) {
        const Frame *frame = &owned->frame;
        if (strstr(frame->module, "/libcupti.so") || strstr(frame->module, "/libmemcurve-cupti"))
            return true;
        if (!*frame->module)
            return role == ROLE_HEAP && is_innermost && owned->ownership != OWNED_BY_USER &&
                   (strstr(frame->file, "-packages/memcurve/") || strstr(frame->file, "/python/memcurve/"));
        is_innermost &= owned->ownership == OWNED_BY_RUNTIME;
    }
    return false;
}

/* The later one wins. */
static const Suppression *suppression_of(const GArray *suppressions, const Stack *stack) {
    for (guint i = suppressions->len; i-- > 0;) {
        const Suppression *suppression = &g_array_index(suppressions, Suppression, i);
        if (stack_matches(stack, suppression->pattern))
            return suppression;
    }
    return NULL;
}

void sources_classify(const Policy *policy, const Stack *stack, Role role, CodeLine *line) {
    const char *library = stack_library(stack);
    line->suppression = suppression_of(policy->suppressions, stack);
    line->is_observers = !line->suppression && is_observers(stack, role);
    line->store = line->suppression || line->is_observers ? NULL : store_of(policy->stores, stack, role);
    line->is_visible = !library || holds_any(library, VISIBLE_LIBRARIES) || tensor_depth(stack) < stack->count;
}

bool sources_own_holder(const Policy *policy, const Holder *holder) {
    for (guint i = 0; policy->stores && holder->path && i < policy->stores->len; i++) {
        const LibraryStore *store = &g_array_index(policy->stores, LibraryStore, i);
        if (holds_any(holder->path, (const char *const *)store->holders) ||
            (holder->function && holder->file && holds_any(holder->file, (const char *const *)store->frames)))
            return true;
    }
    return false;
}
