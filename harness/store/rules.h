/* Limits files and suppressions files. docs/gate.md and docs/growth.md give their columns. */
#ifndef MEMCURVE_RULES_H
#define MEMCURVE_RULES_H

#include "model/policy.h"

/* Rows that name a scenario count only for that one. `scenario` is NULL for any other job. */
bool rules_read_limits(const char *path, const char *scenario, Policy *policy, GError **error);
bool rules_read_suppressions(const char *path, Policy *policy, GError **error);

/* Any other table that people edit, and whose columns go by these names. A field is the number of its name. */
typedef struct Fields Fields;
typedef bool FieldsReader(void *context, const Fields *fields, GError **error);
bool rules_read_table(const char *path, const char *const *names, FieldsReader *reader, void *context, GError **error);
const char *rules_field(const Fields *fields, int field);
bool rules_size(const Fields *fields, int field, double *bytes, GError **error);
/* Puts the field's line and column before the error's message. Returns false. */
bool rules_blame(const Fields *fields, int field, GError **error);

#endif
