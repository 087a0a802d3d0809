#include "model/holder.h"

static const char *const KIND_NAMES[HOLDER_KIND_COUNT] = {
    [HOLDER_CONTAINER] = "container", [HOLDER_DEFAULT] = "default",       [HOLDER_CACHE] = "cache",
    [HOLDER_HANDLERS] = "handlers",   [HOLDER_EXCEPTIONS] = "exceptions", [HOLDER_GRAPHS] = "graphs",
    [HOLDER_CHAIN] = "chain",         [HOLDER_ARRAY] = "array",           [HOLDER_ITERATOR] = "iterator",
    [HOLDER_NONE] = "none",
};

const char *holder_kind_name(HolderKind kind) {
    return KIND_NAMES[kind];
}

HolderKind holder_kind_from_name(const char *name) {
    HolderKind kind = 0;
    while (kind < HOLDER_KIND_COUNT && g_strcmp0(name, KIND_NAMES[kind]) != 0)
        kind++;
    return kind;
}

/* The role under which a holder lists what `role` measures. ROLE_COUNTER if no holder can speak of it. */
static Role resource_of(Role role, bool in_worker) {
    switch (role) {
    case ROLE_MAIN_HEAP:
        return in_worker ? ROLE_COUNTER : ROLE_HEAP;
    case ROLE_WORKERS:
        return in_worker ? ROLE_HEAP : ROLE_COUNTER;
    case ROLE_MOST_DESCRIPTORS:
        return ROLE_DESCRIPTORS;
    case ROLE_OBJECT_STORE:
        return ROLE_SHARED;
    case ROLE_UNATTRIBUTED:
    case ROLE_FILE:
        return ROLE_COUNTER;
    case ROLE_PINNED:
    case ROLE_SHARED:
        return role;
    default:
        if (!metric_traits(role)->is_bytes)
            return role;
        return metric_traits(role)->on_device ? ROLE_ALLOCATED : ROLE_HEAP;
    }
}

const HolderAmount *holder_amount(const Holder *holder, Metric metric) {
    Role role = resource_of(metric.role, holder->in_worker);
    for (int i = 0; i < holder->amount_count && role != ROLE_COUNTER; i++)
        if (holder->amounts[i].metric.role == role && holder->amounts[i].metric.device == metric.device)
            return &holder->amounts[i];
    return NULL;
}
