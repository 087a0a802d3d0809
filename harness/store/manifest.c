#include "store/manifest.h"

#include <stdlib.h>
#include <string.h>

#include "store/secrets.h"
#include "store/suite.h"

static const char RECORDED_VARIABLES[] =
    "^((CUDA|HIP|ROCR)_VISIBLE_DEVICES|CUDA_(MODULE_LOADING|DEVICE_ORDER)|NCCL_\\w+|PYTORCH_\\w*ALLOC_CONF|"
    "TORCH_(FR|NCCL)_\\w+|MALLOC_\\w+|"
    "GLIBC_TUNABLES|LD_PRELOAD|PYTHONMALLOC|(OMP|MKL|OPENBLAS)_NUM_THREADS|OMPI_MCA_(pml|btl)|UCX_(TLS|CUDA_\\w+))$";

static json_t *masked_command(char *const *command) {
    json_t *words = json_array();
    g_auto(GStrv) masked = secrets_mask_command(command);
    for (char **word = masked; *word; word++)
        json_array_append_new(words, json_text(*word));
    return words;
}

static json_t *recorded_environment(void) {
    json_t *environment = json_object();
    g_autoptr(GRegex) recorded = g_regex_new(RECORDED_VARIABLES, G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++) {
        if (!g_regex_match(recorded, *name, 0, NULL) || !g_str_is_ascii(*name) || secrets_is_name(*name))
            continue;
        g_autofree char *value = secrets_mask(g_getenv(*name));
        json_object_set_new(environment, *name, json_text(value));
    }
    return environment;
}

json_t *manifest_new(char *const *command, const Policy *policy, int watchers) {
    json_t *limits = json_object(), *suppressions = json_array();
    for (LimitKind kind = 0; kind < LIMIT_KINDS; kind++)
        json_object_set_new(limits, limit_option(kind), json_array());
    for (guint i = 0; i < policy->limits->len; i++) {
        const Limit *limit = &g_array_index(policy->limits, Limit, i);
        json_array_append_new(json_object_get(limits, limit_option(limit->kind)), json_text(limit->text));
    }
    json_object_set_new(limits, "warmup", json_text(policy->warm_up_text));
    for (guint i = 0; i < policy->suppressions->len; i++) {
        const Suppression *rule = &g_array_index(policy->suppressions, Suppression, i);
        json_array_append_new(suppressions, json_pack("{so sf so}", "pattern", json_text(rule->pattern), "max_bytes",
                                                      rule->max_bytes, "reason", json_text(rule->reason)));
    }
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *started = g_date_time_format(now, "%FT%TZ");
    return json_pack("{si ss ss so si so so so}", "format_version", FOLDER_FORMAT, "memcurve", MEMCURVE_VERSION,
                     "started", started, "command", masked_command(command), "watchers", watchers, "limits", limits,
                     "suppressions", suppressions, "environment", recorded_environment());
}

json_t *manifest_read(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, "run.json", NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        error_set(error,
                  suite_is_at(folder)
                      ? "%s is a suite's folder; name the run folders in it, or compare it with another suite's"
                      : "%s is no run folder: it has no run.json",
                  folder);
        return NULL;
    }
    g_autoptr(json_t) manifest = folder_read_json(path, error);
    return manifest && folder_check_format(manifest, path, error) ? g_steal_pointer(&manifest) : NULL;
}

bool manifest_policy(const json_t *manifest, Policy *policy, GError **error) {
    const json_t *limits = json_object_get(manifest, "limits");
    json_t *item = NULL;
    size_t i = 0;
    for (LimitKind kind = 0; kind < LIMIT_KINDS; kind++) {
        json_array_foreach(json_object_get(limits, limit_option(kind)), i, item) {
            if (!policy_add_limit(policy, kind, json_is_string(item) ? json_string_value(item) : "", error))
                return error_within(error, "run.json: %s", limit_option(kind));
        }
    }
    json_array_foreach(json_object_get(manifest, "suppressions"), i, item) {
        Suppression rule = {g_intern_string(json_get_text(item, "pattern")),
                            json_number_value(json_object_get(item, "max_bytes")),
                            g_intern_string(json_get_text(item, "reason"))};
        if (!rule.pattern || !rule.reason)
            return error_set(error, "run.json: a suppression needs a pattern and a reason");
        g_array_append_val(policy->suppressions, rule);
    }
    const char *warm_up = json_get_text(limits, "warmup");
    return !warm_up || policy_set_warm_up(policy, warm_up, error) || error_within(error, "run.json: warmup");
}

static void add_once(json_t *array, json_t *value) {
    json_t *item = NULL;
    size_t i = 0;
    json_array_foreach(array, i, item) {
        if (json_equal(item, value))
            return;
    }
    json_array_append(array, value);
}

static void gather_facts(json_t *manifest, json_t *versions, json_t *facts) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(facts, key, value) {
        bool is_own = !strcmp(key, "device") || !strcmp(key, "rank") || g_str_has_suffix(key, ".capacity") ||
                      g_str_has_suffix(key, ".limit") || g_str_has_suffix(key, ".is_total") ||
                      g_str_has_prefix(key, "notice");
        if (g_str_has_prefix(key, "expected.")) {
            if (!json_is_object(json_object_get(manifest, "expected")))
                json_object_set_new(manifest, "expected", json_object());
            json_object_set(json_object_get(manifest, "expected"), key + strlen("expected."), value);
        } else if (!is_own)
            json_object_set(!strcmp(key, "backend") || !strcmp(key, "devices") || !strcmp(key, "steps") ||
                                    !strcmp(key, "cuda.unavailable")
                                ? manifest
                                : versions,
                            key, value);
    }
}

/* Once one rank has failed the launcher ends the others, so the first failure of a rank's own is the cause. */
static int ending_weight(const json_t *ended) {
    const char *how = json_get_text(ended, "how");
    return !how ? 1 : !strcmp(how, "finished") ? 0 : !strcmp(how, "interrupted") ? 2 : 3;
}

void manifest_complete(json_t *manifest, const json_t *watchers) {
    json_t *hosts = json_array(), *versions = json_object(), *watcher = NULL, *ended = NULL;
    size_t i = 0, ranks = 0;
    json_array_foreach(watchers, i, watcher) {
        add_once(hosts, json_object_get(watcher, "host"));
        json_object_update(versions, json_object_get(watcher, "versions"));
        json_t *gpu = json_object_get(json_array_get(json_object_get(watcher, "gpus"), 0), "name"), *facts = NULL;
        if (gpu)
            json_object_set(versions, "gpu", gpu);
        const char *rank = NULL;
        json_object_foreach(json_object_get(watcher, "ranks"), rank, facts) {
            gather_facts(manifest, versions, facts);
            ranks++;
        }
        if (i == 0 || ending_weight(json_object_get(watcher, "ended")) > ending_weight(ended))
            ended = json_object_get(watcher, "ended");
    }
    json_object_set_new(manifest, "ranks", json_integer((json_int_t)ranks));
    json_object_set_new(manifest, "hosts", hosts);
    json_object_set_new(manifest, "versions", versions);
    json_object_set(manifest, "ended", ended ? ended : json_null());
}

static void flatten(json_t *flat, const char *key, const json_t *value) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : value != NULL); i++) {
        const json_t *item = json_is_array(value) ? json_array_get(value, i) : value;
        char *dumped = json_is_string(item) ? NULL : json_dumps(item, JSON_ENCODE_ANY);
        g_string_append_printf(text, "%s%s", i ? " " : "", dumped ? dumped : json_string_value(item));
        free(dumped);
    }
    if (text->len)
        json_object_set_new(flat, key, json_text(text->str));
}

static json_t *flat_of(const json_t *manifest, const char *const *singles, const char *const *groups) {
    json_t *flat = json_object(), *value = NULL;
    for (const char *const *key = singles; *key; key++)
        flatten(flat, *key, json_object_get(manifest, *key));
    for (const char *const *group = groups; *group; group++) {
        const char *key = NULL;
        json_object_foreach(json_object_get(manifest, *group), key, value) {
            flatten(flat, key, value);
        }
    }
    return flat;
}

json_t *manifest_circumstances(const json_t *manifest) {
    return flat_of(manifest, (const char *[]){"command", "backend", "devices", "ranks", "hosts", "memcurve", NULL},
                   (const char *[]){"versions", "environment", NULL});
}

json_t *manifest_facts(const json_t *manifest) {
    return flat_of(manifest, (const char *[]){"backend", "devices", "ranks", NULL}, (const char *[]){"versions", NULL});
}
