/* peaks.folded: the page's flame graphs for other viewers. A line is a path of boxes with ";" between, and its bytes.
 */
#include "report/exhibits.h"
#include "report/flame.h"
#include "report/report.h"

enum { FILE_ROOM = 160 * 1000 };

/* A box keeps the bytes of the children that are left out, so the lines add up to the peak. */
static void add_lines(GString *out, GString *path, const Flame *box, double least_bytes) {
    size_t before = path->len;
    g_autofree char *text = flame_text(box);
    g_string_append_printf(path, "%s%s", before ? ";" : "", g_strdelimit(text, ";", ','));
    double own = box->bytes;
    for (const Flame *child = box->children; child; child = child->next) {
        if (child->bytes >= least_bytes) {
            add_lines(out, path, child, least_bytes);
            own -= child->bytes;
        }
    }
    if (own > 0)
        g_string_append_printf(out, "%s %.0f\n", path->str, own);
    g_string_truncate(path, before);
}

static void write_folded(GString *out, const Flame *root, double least_bytes) {
    g_autoptr(GString) path = g_string_new(NULL);
    add_lines(out, path, root, least_bytes);
}

char *report_peaks_folded(const Results *results) {
    g_autoptr(GArray) exhibits = exhibits_of(results, NULL);
    GString *out = g_string_new(NULL);
    for (guint i = 0; i < exhibits->len; i++) {
        const Exhibit *exhibit = &g_array_index(exhibits, Exhibit, i);
        g_autofree char *name = exhibit_name(exhibit, results->emulated);
        g_autoptr(Flame) root = flame_of(exhibit->peak, name);
        flame_write(out, root, write_folded, FILE_ROOM / exhibits->len);
    }
    return g_string_free(out, FALSE);
}
