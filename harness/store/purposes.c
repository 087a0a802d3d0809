#include "store/purposes.h"

#include <string.h>

#include "base/installation.h"
#include "base/table.h"

enum { ROLE, PATH, FUNCTIONS, CALLBACKS, WHY, COLUMNS };

static bool read_rule(void *context, const Row *row, GError **error) {
    if (row->line == 1 || row_is_comment(row))
        return true;
    PurposeRule rule = {.purpose = purpose_from_name(row_cell(row, ROLE)),
                        .file = g_intern_string(row_cell(row, PATH)),
                        .covers_callbacks = strcmp(row_cell(row, CALLBACKS), "yes") == 0};
    if (row->count != COLUMNS || !rule.purpose || !*rule.file || !*row_cell(row, FUNCTIONS))
        return error_set(error, "line %zu needs %d cells, with a role, a file and functions", row->line, COLUMNS);
    rule.functions = g_strsplit(row_cell(row, FUNCTIONS), " ", -1);
    g_array_append_val(context, rule);
    return true;
}

static void rule_clear(gpointer rule) {
    g_strfreev(((PurposeRule *)rule)->functions);
}

GArray *purposes_read_shipped(GError **error) {
    g_autofree char *path = installation_path("roles.csv");
    g_autoptr(GArray) rules = g_array_new(FALSE, FALSE, sizeof(PurposeRule));
    g_array_set_clear_func(rules, rule_clear);
    if (table_read_file(path, ',', read_rule, rules, error))
        return g_steal_pointer(&rules);
    error_within(error, "the owners of peaks lack their roles, so install memcurve again");
    return NULL;
}
