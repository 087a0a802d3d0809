#include "store/holders.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "model/policy.h"
#include "store/manifest.h"
#include "store/secrets.h"

static double number_of(const json_t *value, double otherwise) {
    return json_is_number(value) ? json_number_value(value) : otherwise;
}

/* JSON can spell control characters, which must not reach a terminal. */
static const char *text_under(const json_t *object, const char *key) {
    const char *text = json_get_text(object, key);
    g_autofree char *printable = text && *text ? text_printable(text) : NULL;
    return g_intern_string(printable);
}

static void mask_code(json_t *object) {
    const char *code = json_get_text(object, "code");
    g_autofree char *masked = code ? secrets_mask_code(code) : NULL;
    if (masked)
        json_object_set_new(object, "code", json_string(masked));
}

/* `text` is what `object` was read from, if it could be. */
static char *dump(const json_t *object, const char *text) {
    char *dumped = object ? json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(12)) : NULL;
    char *copy = dumped ? g_strdup(dumped) : secrets_mask(text);
    free(dumped);
    return copy;
}

char *holders_mask(const char *text) {
    g_autoptr(json_t) object = json_loads(text, 0, NULL);
    mask_code(object);
    return dump(object, text);
}

char *holders_in_process(const char *text, const char *process, bool is_worker) {
    g_autoptr(json_t) object = json_loads(text, 0, NULL);
    json_object_set_new(object, "process", json_text(process));
    if (is_worker)
        json_object_set_new(object, "worker", json_true());
    for (Axis axis = 0; is_worker && axis < AXIS_TIME; axis++) /* its steps are not the rank's */
        json_object_del(json_object_get(object, "span"), axis_name(axis));
    return dump(object, text);
}

static void read_amounts(json_t *amounts, Holder *holder) {
    const char *name = NULL;
    json_t *pair = NULL;
    json_object_foreach(amounts, name, pair) {
        HolderAmount amount = {metric_from_name(name), number_of(json_array_get(pair, 0), 0),
                               number_of(json_array_get(pair, 1), 0)};
        if (amount.metric.role != ROLE_COUNTER && holder->amount_count < HOLDER_MAX_AMOUNTS)
            holder->amounts[holder->amount_count++] = amount;
    }
}

static bool read_holder(const Event *event, Holder *holder) {
    g_autoptr(json_t) object = json_loads(event->text, JSON_DECODE_INT_AS_REAL, NULL);
    mask_code(object); /* an older folder's is not */
    const json_t *items = json_object_get(object, "items");
    *holder = (Holder){
        .rank = event->rank,
        .id = text_under(object, "id"),
        .kind = holder_kind_from_name(json_get_text(object, "kind")),
        .path = text_under(object, "path"),
        .type = text_under(object, "type"),
        .file = text_under(object, "file"),
        .modules = text_under(object, "modules"),
        .library = text_under(object, "library"),
        .is_private = json_is_true(json_object_get(object, "private")),
        .reset = text_under(object, "reset"),
        .function = text_under(object, "function"),
        .retained_at = text_under(object, "retained_at"),
        .code = text_under(object, "code"),
        .process = text_under(object, "process"),
        .in_worker = json_is_true(json_object_get(object, "worker")),
        .items = number_of(json_array_get(items, 0), 0),
        .items_gained = number_of(json_array_get(items, 1), 0),
        .bound = number_of(json_object_get(object, "bound"), NAN),
    };
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        holder->at[axis] = event->at[axis];
        holder->span[axis] = number_of(json_object_get(json_object_get(object, "span"), axis_name(axis)), NAN);
    }
    read_amounts(json_object_get(object, "amounts"), holder);
    return holder->id && holder->kind != HOLDER_KIND_COUNT &&
           (holder->kind == HOLDER_NONE || (holder->path && holder->type));
}

void holders_read(const RankCurves *rank, GPtrArray *holders) {
    for (guint i = 0; i < rank->events->len; i++) {
        const Event *event = &g_array_index(rank->events, Event, i);
        Holder holder;
        if (strcmp(event->kind, EVENT_HOLDER) == 0 && read_holder(event, &holder))
            g_ptr_array_add(holders, g_memdup2(&holder, sizeof holder));
    }
}
