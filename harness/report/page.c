#include "report/page.h"

#include <string.h>

#include "report/assets.h"
#include "report/markup.h"

GString *page_begin(const char *status, const char *sentence) {
    GString *out =
        g_string_new("<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">"
                     "<meta name=\"viewport\" content=\"width=device-width\"><link rel=\"icon\" href=\"data:,\">");
    g_autofree char *hash = NULL;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    g_checksum_update(checksum, (const guchar *)ASSET_page_js, -1);
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    hash = g_base64_encode(digest, sizeof digest);
    g_string_append_printf(out,
                           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
                           "style-src 'unsafe-inline'; script-src 'sha256-%s'\"><style>%s%s</style>\n",
                           hash, ASSET_page_css, ASSET_chart_css);
    const char *space = strrchr(status, ' ');
    markup_add(out,
               "<title>memcurve: %s</title><header class=\"%s\"><div class=\"status\">memcurve: %s</div><h1>%s</h1>\n",
               status,
               space && strcmp(space, " warnings") != 0 ? space + 1
               : space                                  ? "warn"
                                                        : status,
               status, sentence);
    return out;
}

static void add_cell(GString *out, const char *cell, bool is_link) {
    static const char *const COLOURED[] = {"pass", "warn", "inconclusive", "fail", "right", "wrong", "skipped", NULL};
    if (is_link && *cell && !cell[strspn(cell, G_CSET_a_2_z G_CSET_DIGITS "-_")])
        markup_add(out, "<td><a href=\"%s/report.html\">%s</a></td>", cell, cell);
    else if (g_strv_contains(COLOURED, cell))
        markup_add(out, "<td class=\"%s\">%s</td>", cell, cell);
    else
        markup_add(out, strlen(cell) > 40 ? "<td class=\"long\">%s</td>" : "<td>%s</td>", cell);
}

void page_add_table(GString *out, const char *lines, int link_column) {
    g_auto(GStrv) rows = g_strsplit(lines, "\n", -1);
    g_string_append(out, "<div class=\"scroll\"><table>");
    for (char **row = rows; *row && **row; row++) {
        g_auto(GStrv) cells = g_strsplit(*row, "\t", -1);
        g_string_append(out, "<tr>");
        for (int i = 0; cells[i]; i++)
            if (row == rows)
                markup_add(out, "<th>%s</th>", cells[i]);
            else
                add_cell(out, cells[i], i == link_column);
        g_string_append(out, "</tr>\n");
    }
    g_string_append(out, "</table></div>\n");
}

void page_add_notes(GString *out, GPtrArray *notes) {
    for (guint i = 0; i < notes->len; i++)
        markup_add(out, "<p class=\"note\">%s</p>\n", (const char *)notes->pdata[i]);
}

void page_add_charts(GString *out, GPtrArray *charts, bool minor) {
    int count = 0;
    for (guint i = 0; i < charts->len; i++) {
        const Chart *chart = charts->pdata[i];
        if (chart->is_minor != minor)
            continue;
        if (count++ == 0)
            g_string_append(
                out,
                minor
                    ? "<details class=\"more\"><summary>The other metrics, which pass</summary><div class=\"charts\">"
                    : "<h2>Curves</h2><p class=\"note\">Hover for values, drag to zoom, and double-click to zoom out. "
                      "The tint around a line reaches up to the peaks between its points.</p><div class=\"charts\">");
        chart_draw(out, chart, false);
    }
    g_string_append(out, !count ? "" : minor ? "</div></details>\n" : "</div>\n");
}

void page_add_facts(GString *out, const char *heading, json_t *facts) {
    const char *key = NULL;
    json_t *value = NULL;
    if (!json_object_size(facts))
        return;
    markup_add(out, "<h2>%s</h2><table class=\"sites\">", heading);
    json_object_foreach(facts, key, value) {
        markup_add(out, "<tr><th>%s</th><td>%s</td></tr>\n", key,
                   json_is_string(value) ? json_string_value(value) : "");
    }
    g_string_append(out, "</table>\n");
}

char *page_end(GString *out) {
    g_string_append_printf(out, "<div id=\"tip\" hidden></div><script>%s</script></html>\n", ASSET_page_js);
    return g_string_free(out, FALSE);
}
