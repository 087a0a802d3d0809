/* run.json: what was run, under which rules, where, and how it ended. */
#ifndef MEMCURVE_MANIFEST_H
#define MEMCURVE_MANIFEST_H

#include "model/policy.h"
#include "store/folder.h"

/* With the command, secrets masked, and those variables of the environment that bear on memory. */
json_t *manifest_new(char *const *command, const Policy *policy, int watchers);
/* Refuses a newer format. */
json_t *manifest_read(const char *folder, GError **error);
bool manifest_policy(const json_t *manifest, Policy *policy, GError **error);
/* Gathers the hosts, versions and ending from an array of the watchers' files. */
void manifest_complete(json_t *manifest, const json_t *watchers);
/* All that may explain a difference between two runs, as one flat object of strings. */
json_t *manifest_circumstances(const json_t *manifest);
/* Those of them that are the same on any machine of one kind. */
json_t *manifest_facts(const json_t *manifest);

/* The string under `key`, or NULL. */
static inline const char *json_get_text(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

#endif
