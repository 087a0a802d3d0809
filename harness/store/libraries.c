#include "store/libraries.h"

#include <math.h>
#include <string.h>

#include "base/installation.h"
#include "base/quantity.h"
#include "base/table.h"
#include "base/text.h"

enum { NAME, KIND, FRAMES, HOLDERS, PACKAGE, ON_DEVICE, BOUND, USUAL_BYTES, MAX_BYTES, SETTING, SOURCE, COLUMNS };
static const char *const KINDS[] = {[STORE_CACHE] = "cache", [STORE_MODEL] = "model", [STORE_RING] = "ring"};

static const char *text_in(const Row *row, int column) {
    g_autofree char *printable = text_printable(row_cell(row, column));
    return g_intern_string(printable);
}

static bool size_in(const Row *row, int column, double *bytes, GError **error) {
    *bytes = NAN;
    return !*row_cell(row, column) || quantity_size(row_cell(row, column), bytes, error) ||
           row_blame(row, column, NULL, error);
}

static bool read_store(void *context, const Row *row, GError **error) {
    if (row->line == 1 || row_is_comment(row))
        return true;
    LibraryStore store = {.name = text_in(row, NAME),
                          .on_device = strcmp(row_cell(row, ON_DEVICE), "yes") == 0,
                          .package = text_in(row, PACKAGE),
                          .bound = text_in(row, BOUND),
                          .setting = text_in(row, SETTING)};
    while (store.kind < G_N_ELEMENTS(KINDS) && strcmp(row_cell(row, KIND), KINDS[store.kind]) != 0)
        store.kind++;
    if (row->count != COLUMNS || !*store.name || !*row_cell(row, FRAMES) || store.kind == G_N_ELEMENTS(KINDS))
        return error_set(error, "line %zu needs %d cells, with a name, frames, and the kind cache, model or ring",
                         row->line, COLUMNS);
    if (!size_in(row, USUAL_BYTES, &store.usual_bytes, error) || !size_in(row, MAX_BYTES, &store.max_bytes, error))
        return false;
    store.frames = g_regex_split_simple("\\s+", text_in(row, FRAMES), 0, 0);
    store.holders = g_regex_split_simple("\\s+", text_in(row, HOLDERS), 0, 0);
    g_array_append_val(context, store);
    return true;
}

static void store_clear(gpointer store) {
    g_strfreev(((LibraryStore *)store)->frames);
    g_strfreev(((LibraryStore *)store)->holders);
}

GArray *libraries_read_shipped(GError **error) {
    g_autofree char *path = installation_path("library-bounds.csv");
    g_autoptr(GArray) stores = g_array_new(FALSE, FALSE, sizeof(LibraryStore));
    g_array_set_clear_func(stores, store_clear);
    if (table_read_file(path, ',', read_store, stores, error))
        return g_steal_pointer(&stores);
    error_within(error, "libraries' caches cannot be told from leaks, so install memcurve again");
    return NULL;
}

bool libraries_suppress_rings(Policy *policy, GError **error) {
    g_autoptr(GArray) stores = libraries_read_shipped(error);
    for (guint i = 0; stores && i < stores->len; i++) {
        const LibraryStore *store = &g_array_index(stores, LibraryStore, i);
        g_autofree char *reason = g_strdup_printf("%s fills a ring of %s, and then stops", store->name, store->bound);
        for (char **frame = store->frames; store->kind == STORE_RING && *frame; frame++)
            g_array_append_vals(policy->suppressions,
                                &(Suppression){g_intern_string(*frame), store->max_bytes, g_intern_string(reason)}, 1);
    }
    return stores != NULL;
}
