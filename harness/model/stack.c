#include "model/stack.h"

#include <string.h>

Stack *stack_new(const OwnedFrame *frames, size_t count) {
    Stack *stack = g_atomic_rc_box_alloc(sizeof *stack + count * sizeof *frames);
    stack->count = count;
    for (size_t i = 0; i < count; i++)
        stack->frames[i] = frames[i];
    return stack;
}

Stack *stack_ref(Stack *stack) {
    return g_atomic_rc_box_acquire(stack);
}

void stack_unref(Stack *stack) {
    g_atomic_rc_box_release(stack);
}

static guint stack_hash(gconstpointer data) {
    const Stack *stack = data;
    guint hash = 0;
    for (const OwnedFrame *owned = stack->frames; owned < stack->frames + stack->count; owned++)
        hash = hash * 31 + g_direct_hash(owned->frame.file) + (guint)owned->frame.line + (guint)owned->frame.offset;
    return hash;
}

static gboolean stack_equal(gconstpointer a, gconstpointer b) {
    const Stack *first = a, *second = b;
    for (size_t i = 0; i < first->count && first->count == second->count; i++) {
        const Frame *own = &first->frames[i].frame, *other = &second->frames[i].frame;
        if (own->module != other->module || own->offset != other->offset || own->file != other->file ||
            own->function != other->function || own->line != other->line || own->source != other->source ||
            first->frames[i].ownership != second->frames[i].ownership)
            return FALSE;
    }
    return first->count == second->count;
}

GHashTable *stack_set_new(void) {
    return g_hash_table_new_full(stack_hash, stack_equal, (GDestroyNotify)stack_unref, NULL);
}

Stack *stack_set_add(GHashTable *set, const OwnedFrame *frames, size_t count) {
    g_autoptr(Stack) stack = stack_new(frames, count);
    Stack *known = g_hash_table_lookup(set, stack);
    if (!known)
        g_hash_table_add(set, known = g_steal_pointer(&stack));
    return known;
}

static char *place_of(const Frame *frame) {
    const char *slash = strrchr(frame->module, '/'), *module = slash ? slash + 1 : frame->module;
    if (frame->line)
        return g_strdup_printf("%s:%d", frame->file, frame->line);
    return *frame->module ? g_strdup_printf("%s+0x%" G_GINT64_MODIFIER "x", module, frame->offset)
                          : g_strdup(frame->file);
}

static const char *library_of(const Frame *frame) {
    const char *slash = strrchr(frame->module, '/');
    return slash && strstr(slash, ".so") && !g_str_has_prefix(slash, "/libmemcurve-") ? g_intern_string(slash + 1)
                                                                                      : NULL;
}

const OwnedFrame *stack_site_frame(const Stack *stack) {
    const OwnedFrame *site = NULL;
    for (const OwnedFrame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        site = !site || frame->ownership > site->ownership ? frame : site;
    return site;
}

const char *stack_site(const Stack *stack) {
    const OwnedFrame *site = stack_site_frame(stack);
    g_autofree char *text = !site                                        ? g_strdup("?")
                            : !site->frame.line && *site->frame.function ? frame_text(&site->frame)
                                                                         : place_of(&site->frame);
    return g_intern_string(text);
}

const char *stack_library(const Stack *stack) {
    for (const OwnedFrame *frame = stack->frames; frame < stack->frames + stack->count; frame++)
        if (frame->ownership != OWNED_BY_RUNTIME)
            return frame == stack_site_frame(stack) ? NULL : library_of(&frame->frame);
    return NULL;
}

bool stack_matches(const Stack *stack, const char *pattern) {
    g_autofree char *anywhere = g_strconcat("*", pattern, "*", NULL);
    for (size_t i = 0; i < stack->count; i++) {
        g_autofree char *text = frame_text(&stack->frames[i].frame);
        if (g_pattern_match_simple(anywhere, text))
            return true;
    }
    return false;
}

char *frame_text(const Frame *frame) {
    g_autofree char *place = place_of(frame);
    return g_strdup_printf("%s (%s)", *frame->function ? frame->function : "?", place);
}

char *stack_text(const Stack *stack) {
    GString *all = g_string_new(NULL);
    for (size_t i = 0; i < stack->count; i++) {
        g_autofree char *text = frame_text(&stack->frames[i].frame);
        g_string_append_printf(all, "%s%s", i ? " < " : "", text);
    }
    return g_string_free(all, FALSE);
}
