/* What a stack's memory is for, where the job has not said: the innermost frame that roles.csv knows decides. */
#include <string.h>

#include "ledger/draft.h"

struct Purposes {
    const Policy *policy;
    GHashTable *rules; /* from a frame, which one of the rank's stacks holds, to its PurposeRule or NULL */
};

static guint frame_hash(gconstpointer data) {
    const Frame *frame = data;
    return g_direct_hash(frame->file) * 31 + g_direct_hash(frame->function);
}

static gboolean is_same_function(gconstpointer a, gconstpointer b) {
    const Frame *first = a, *second = b;
    return first->file == second->file && first->function == second->function && first->module == second->module;
}

Purposes *purposes_new(const Policy *policy) {
    return g_memdup2(&(Purposes){policy, g_hash_table_new(frame_hash, is_same_function)}, sizeof(Purposes));
}

void purposes_free(Purposes *purposes) {
    g_hash_table_unref(purposes->rules);
    g_free(purposes);
}

/* Python gives a method's class from 3.11 on, so the table leaves it out. */
static bool fits(const PurposeRule *rule, const Frame *frame) {
    if (!strstr(*frame->module ? frame->module : frame->file, rule->file))
        return false;
    const char *dot = *frame->module ? NULL : strrchr(frame->function, '.');
    for (char **pattern = rule->functions; *pattern; pattern++)
        if (g_pattern_match_simple(*pattern, dot ? dot + 1 : frame->function))
            return true;
    return false;
}

static const PurposeRule *rule_for(Purposes *purposes, const Frame *frame) {
    const GArray *rules = purposes->policy->purposes;
    gpointer found = NULL;
    if (g_hash_table_lookup_extended(purposes->rules, frame, NULL, &found))
        return found;
    for (guint i = 0; rules && i < rules->len && !found; i++)
        found = fits(&g_array_index(rules, PurposeRule, i), frame) ? &g_array_index(rules, PurposeRule, i) : NULL;
    g_hash_table_insert(purposes->rules, (gpointer)frame, found);
    return found;
}

/* Transforms are modules too, and what they make for a loader is data. */
static bool is_under_loader(Purposes *purposes, const Stack *stack) {
    for (size_t i = 0; i < stack->count; i++) {
        const PurposeRule *rule = rule_for(purposes, &stack->frames[i].frame);
        if (rule && rule->purpose == PURPOSE_DATA)
            return true;
    }
    return false;
}

Purpose purposes_find(Purposes *purposes, const Stack *stack) {
    bool is_called_back = false;
    for (const OwnedFrame *owned = stack->frames; owned < stack->frames + stack->count; owned++) {
        const PurposeRule *rule = rule_for(purposes, &owned->frame);
        if (rule && rule->purpose == PURPOSE_ACTIVATIONS && is_under_loader(purposes, stack))
            return PURPOSE_DATA;
        if (rule)
            return is_called_back && !rule->covers_callbacks ? PURPOSE_OTHER : rule->purpose;
        is_called_back |= owned->ownership == OWNED_BY_USER;
    }
    return PURPOSE_OTHER;
}
