/* How finely a log prints its figures, which bounds what the judge may conclude from them. */
#include <criterion/criterion.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "import/log.h"

#define MIB 1048576.0
#define GIB (1024 * MIB)

/* Of the first curve of a log that has each of `cells` in `line` 30 times. */
static double resolution_of(const char *line, const char *cells) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_auto(GStrv) each = g_strsplit(cells, ";", -1);
    for (guint i = 0; i < 30 * g_strv_length(each); i++) {
        g_string_append(text, line);
        g_string_replace(text, "@", each[i / 30], 0);
    }
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    cr_assert(g_file_set_contents(path, text->str, -1, NULL));
    g_autoptr(Source) source = source_open(path, NULL);
    g_unlink(path);
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) ranks = log_read_source(source, path, &(LogOptions){0}, notices, NULL);
    cr_assert(ranks, "%s", cells);
    return ((Curve *)((RankCurves *)ranks->pdata[0])->curves->pdata[0])->resolution;
}

Test(resolution, is_the_last_digit_of_the_later_figures) {
    static const struct {
        const char *line, *cells;
        double bytes;
    } CASES[] = {
        {"rss: @\n", "812 MiB", MIB},
        {"rss: @\n", "1,812.50 MiB", MIB / 100},
        {"rss: @\n", "1.23e+09 B", 1e7},
        {"rss: @\n", "123456789 B", 0},
        {"rss: @\n", "999999 KiB;1.0G", GIB / 10},
        {"rss: @\n", "6.05 GiB;6.1 GiB", GIB / 100},
        {"rss: @\n", "9.43 GiB;12.4 GiB", GIB / 10},
        {"rss: @\n", "20.0G;20.0G;812 MiB", GIB / 10},
        {"MA @ GB  Max_MA 9.0 GB\n", "6.0", GIB / 100},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        cr_expect_float_eq(resolution_of(CASES[i].line, CASES[i].cells), CASES[i].bytes, 1, "%s", CASES[i].cells);
}
