/* Which of a stretch's owners have the same cause: those that lie inside each other, those that the same lines allocate
 * or the same holder keeps, and those that are known to come with each other. */
#include "explain/causes.h"

#define KIB 1024.0

/* A later metric leads only if it runs out this many times sooner, so that the lead is the same from run to run. */
static const double CLEARLY = 1.5;

/* What the host keeps for each thing that is kept elsewhere. A CUDA tensor has up to 1.5 KiB of objects there, and is
 * at least 512 bytes on the device. A Python file has its buffer, and a thread the pages of its stack. */
static const double MOST_PER_TENSOR_BYTE = 4, USUAL_PER_BYTE = 0.025, FEW_OBJECTS_PER_STEP = 4 * KIB;
static const double MOST_PER_HANDLE = 16 * KIB, MOST_PER_THREAD = 256 * KIB;

/* In rising order of certainty. */
typedef enum { LINK_NONE, LINK_COMPANION, LINK_CONTAINED, LINK_LINES, LINK_SAME } Link;

static Role role_of(const Part *part) {
    return part_metric(part).role;
}

static Resource resource_of(const Part *part) {
    return metric_resource(part_metric(part));
}

static bool is_bytes(const Part *part) {
    return metric_traits(role_of(part))->is_bytes;
}

bool owners_share_holder(const Owner *a, const Owner *b) {
    return a->holder && b->holder && a->holder->path == b->holder->path && a->holder->file == b->holder->file;
}

/* A line that needs a new arena from Python is a bystander to the one that keeps the objects in it. */
static bool has_users_line(const Part *part) {
    const Origin *origin = part->owner->origin_count ? part->owner->origins : NULL;
    const OwnedFrame *site = origin ? stack_site_frame(origin->stack) : NULL;
    return site && site->ownership >= OWNED_BY_PACKAGE && (role_of(part) != ROLE_MAPPED || origin->library);
}

static bool contains(const Part *outer, const Part *inner) {
    Metric first = part_metric(outer), second = part_metric(inner);
    /* The driver's count has outgrown the framework's, so the framework's is not what moves it. */
    if (outer->owner->kind == KIND_OUTSIDE_FRAMEWORK && inner->owner->kind != KIND_OUTSIDE_FRAMEWORK)
        return false;
    /* A log may give one memory in several columns, and what is not gated lies in whatever measures its kind. */
    if (first.device == second.device && (first.role == second.role || !metric_traits(first.role)->is_gated))
        return is_bytes(outer) && is_bytes(inner);
    return metric_contains(first, second);
}

/* Whether `part` is no more than the objects that stand for `kept` on the host. */
static bool is_bookkeeping(const Part *part, const Part *kept) {
    const Owner *own = part->owner, *other = kept->owner;
    bool shares_lines = owners_share_lines(own, other);
    if (resource_of(part) != RESOURCE_HOST_MEMORY || resource_of(kept) == RESOURCE_NONE ||
        (own->holder && other->holder && !owners_share_holder(own, other) && !shares_lines))
        return false;
    bool is_elsewhere = has_users_line(part) && has_users_line(kept) && !shares_lines;
    if (!is_bytes(kept))
        return own->rate <= other->rate * (resource_of(kept) == RESOURCE_THREADS && !is_elsewhere ? MOST_PER_THREAD
                                                                                                  : MOST_PER_HANDLE);
    if (resource_of(kept) != RESOURCE_HOST_MEMORY && own->rate <= MOST_PER_TENSOR_BYTE * other->rate &&
        (shares_lines || own->rate * part->ruling->account->pace[AXIS_STEP] <= FEW_OBJECTS_PER_STEP))
        return true;
    return own->rate <= USUAL_PER_BYTE * other->rate && !other->is_slack;
}

/* Whether it is allocated by the very threads or processes that pile up, on lines of their own. */
static bool runs_in(const Part *part, const Part *tasks) {
    const Stack *stack = part->owner->origin_count ? part->owner->origins[0].stack : NULL;
    if (!stack || resource_of(tasks) != RESOURCE_THREADS)
        return false;
    return role_of(tasks) == ROLE_PROCESSES
               ? stack_matches(stack, "/multiprocessing/process.py")
               : stack_matches(stack, "_bootstrap_inner") || stack_matches(stack, "start_thread");
}

/* What comes with what, where no lines say otherwise. */
static bool comes_with(const Part *part, const Part *earlier) {
    if (runs_in(part, earlier))
        return true;
    if (has_users_line(part) && has_users_line(earlier))
        return false;
    if (role_of(earlier) == ROLE_PROCESSES)
        return resource_of(part) != RESOURCE_NONE;
    /* A communicator or a context has its threads, sockets and buffers. */
    if (earlier->owner->kind == KIND_OUTSIDE_FRAMEWORK && !has_users_line(part))
        return resource_of(part) != RESOURCE_NONE && resource_of(part) != RESOURCE_DEVICE_MEMORY;
    if (role_of(part) == ROLE_DESCRIPTORS)
        return role_of(earlier) == ROLE_SHARED;
    return role_of(part) == ROLE_MAPPED && (role_of(earlier) == ROLE_HEAP || role_of(earlier) == ROLE_MAIN_HEAP);
}

static Link link_between(const Part *part, const Part *earlier) {
    const Owner *own = part->owner, *other = earlier->owner;
    if (part->topic == TOPIC_UNJUDGED || earlier->topic == TOPIC_UNJUDGED)
        return part->topic == earlier->topic && part->reason == earlier->reason ? LINK_COMPANION : LINK_NONE;
    if (own->inner)
        return own->inner == earlier->ruling->account &&
                       earlier->verdict >= MIN(part->verdict, earlier->ruling->verdict)
                   ? LINK_SAME
                   : LINK_NONE;
    /* Two owners in one account have been told apart, and an owner with a bound is a cause of its own. */
    if (part->ruling == earlier->ruling || other->inner)
        return LINK_NONE;
    if (own->store || other->store || own->bound.kind || other->bound.kind)
        return own->store == other->store && own->bound.kind == other->bound.kind &&
                       (own->store || owners_share_holder(own, other))
                   ? LINK_SAME
                   : LINK_NONE;
    if (owners_share_holder(own, other))
        return LINK_SAME;
    if (owners_share_lines(own, other))
        return LINK_LINES;
    if (own->process.name && other->process.name && own->process.name != other->process.name)
        return LINK_NONE;
    if (contains(part, earlier))
        return LINK_CONTAINED;
    bool is_minor = resource_of(part) == RESOURCE_HOST_MEMORY && is_bookkeeping(earlier, part);
    return is_bookkeeping(part, earlier) || is_minor || comes_with(part, earlier) ? LINK_COMPANION : LINK_NONE;
}

/* The cause with the surest link; among equals, the one that has most of the part's lines, or else the largest. */
static Cause *closest_cause(const Part *part, Cause **causes, size_t count) {
    Cause *closest = NULL;
    Link surest = LINK_NONE;
    double most = 0;
    for (size_t i = 0; i < count; i++) {
        const Part *other = NULL;
        bool is_split_from = false;
        for (guint j = 0; (other = cause_part(causes[i], j)); j++)
            is_split_from |= other->ruling == part->ruling && part->topic == TOPIC_GROWTH && !other->owner->inner &&
                             !part->owner->inner;
        for (guint j = 0; !is_split_from && (other = cause_part(causes[i], j)); j++) {
            Link link = link_between(part, other);
            double amount =
                link == LINK_LINES ? owners_overlap(part->owner, other->owner) : is_bytes(other) * other->owner->rate;
            if (link > surest || (link && link == surest && amount > most)) {
                closest = causes[i];
                surest = link;
                most = amount;
            }
        }
    }
    return closest;
}

/* An allocator's slack leads only where it is most of all. Resident memory moves by chance too, so there it must also
 * be more than a healthy job wanders by. */
static bool is_lesser_slack(const Part *part, const Part *other) {
    double gain = owner_gain(part->owner, part->ruling->account);
    bool may_be_chance = role_of(part) == ROLE_RESIDENT && gain <= metric_traits(ROLE_RESIDENT)->wander;
    return part->owner->is_slack &&
           (part->owner->rate <= other->owner->rate || (may_be_chance && !other->owner->is_slack));
}

/* Whether the part is only what another part of its cause brings along. */
static bool is_effect_in(const Part *part, const Cause *cause) {
    const Part *other = NULL;
    for (guint i = 0; (other = cause_part(cause, i)) && part->topic == TOPIC_GROWTH; i++) {
        if (other == part || other->topic != TOPIC_GROWTH || other->owner->inner)
            continue;
        bool is_brought = (role_of(other) == ROLE_PROCESSES || runs_in(part, other)) && is_bytes(part);
        /* A store's mappings are mostly untouched. */
        bool is_lesser = (part->owner->store && other < part) || is_lesser_slack(part, other);
        if (is_brought || is_lesser || (is_bookkeeping(part, other) && !(other > part && is_bookkeeping(other, part))))
            return true;
    }
    return part->owner->inner || (part->topic != TOPIC_GROWTH && part->topic != cause_part(cause, 0)->topic);
}

double part_time_left(const Part *part) {
    const Forecast *forecast = &part->ruling->forecast;
    double pace = part->ruling->account->pace[AXIS_TIME];
    double room = MAX(forecast->capacity - forecast->held, 1e-3 * forecast->capacity);
    return isnan(forecast->expected) || !(part->owner->rate > 0)
               ? INFINITY
               : room / (part->owner->rate * (isnan(pace) ? 1 : pace));
}

static bool runs_out_sooner(const Part *part, const Part *other) {
    double left = part_time_left(part), others = part_time_left(other);
    if (part->owner->is_slack && contains(part, other))
        return true;
    if (isfinite(left) && isfinite(others))
        return CLEARLY * left < others;
    if (is_bytes(part) && is_bytes(other))
        return part->owner->rate > CLEARLY * other->owner->rate;
    return isfinite(left);
}

static bool leads_rather(const Part *part, const Part *lead, const Cause *cause) {
    bool is_effect = is_effect_in(part, cause);
    if (part->verdict != lead->verdict)
        return part->verdict > lead->verdict;
    if (part->topic != TOPIC_GROWTH)
        return false;
    if (is_effect != is_effect_in(lead, cause))
        return !is_effect;
    /* What the job died of is the story, if it is another resource. */
    if (part->fate != lead->fate && resource_of(part) != resource_of(lead))
        return part->fate > lead->fate && !is_effect;
    return !is_effect && runs_out_sooner(part, lead);
}

static void choose_lead(Cause *cause) {
    const Part *lead = cause_part(cause, 0), *part = NULL, *fatal = NULL;
    g_assert(lead);
    for (guint i = 0; (part = cause_part(cause, i)); i++) {
        lead = leads_rather(part, lead, cause) ? part : lead;
        fatal = part->fate ? part : fatal;
        cause->verdict = MAX(cause->verdict, part->verdict);
    }
    /* Where the lead's own limit is unknown, that of its few objects on the host would be false comfort. */
    bool effects_count = isfinite(part_time_left(lead)) || role_of(lead) == ROLE_PROCESSES;
    const Part *limited = lead;
    for (guint i = 0; (part = cause_part(cause, i)); i++)
        if (resource_of(part) != resource_of(limited) && (effects_count || !is_effect_in(part, cause)) &&
            CLEARLY * part_time_left(part) < part_time_left(limited))
            limited = part;
    if (fatal)
        limited = resource_of(fatal) == resource_of(lead) ? lead : fatal;
    cause->fate = fatal ? fatal->fate : FATE_NONE;
    cause->limited = limited->ruling;
    cause->is_effect = is_effect_in(lead, cause);
    Part first = *lead;
    g_array_prepend_val(g_array_remove_index(cause->parts, (guint)(lead - cause_part(cause, 0))), first);
}

/* What others come with goes first: a process brings threads and descriptors, and everything brings heap. */
static int place_of(const Part *part) {
    static const Role FIRST[] = {ROLE_PROCESSES, ROLE_ALLOCATED,   ROLE_RESERVED, ROLE_LIVE,
                                 ROLE_USED,      ROLE_THREADS,     ROLE_PINNED,   ROLE_OBJECT_STORE,
                                 ROLE_SHARED,    ROLE_DESCRIPTORS, ROLE_POOL};
    for (int place = 0; part->topic != TOPIC_UNJUDGED && place < (int)G_N_ELEMENTS(FIRST); place++)
        if (FIRST[place] == role_of(part))
            return place;
    return (int)(G_N_ELEMENTS(FIRST) + role_of(part));
}

static int in_joining_order(gconstpointer a, gconstpointer b) {
    const Part *first = a, *second = b;
    if (first->topic != second->topic)
        return (int)first->topic - (int)second->topic;
    if (place_of(first) != place_of(second))
        return place_of(first) - place_of(second);
    return (first->owner->rate < second->owner->rate) - (first->owner->rate > second->owner->rate);
}

Cause *cause_new(void) {
    return g_memdup2(&(Cause){.parts = g_array_new(FALSE, FALSE, sizeof(Part))}, sizeof(Cause));
}

void cause_free(Cause *cause) {
    g_array_unref(cause->parts);
    g_free(cause);
}

/* Each part joins one cause, and causes are never joined: two leaks would meet in the resident memory that holds both.
 */
void causes_join(GArray *parts, GPtrArray *causes) {
    guint first = causes->len;
    g_array_sort(parts, in_joining_order);
    for (guint i = 0; i < parts->len; i++) {
        const Part *part = &g_array_index(parts, Part, i);
        Cause *cause =
            causes->len > first ? closest_cause(part, (Cause **)causes->pdata + first, causes->len - first) : NULL;
        if (!cause)
            g_ptr_array_add(causes, cause = cause_new());
        g_array_append_vals(cause->parts, part, 1);
    }
    for (guint i = first; i < causes->len; i++)
        choose_lead(causes->pdata[i]);
}
