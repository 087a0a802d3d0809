#include <errno.h>

#include "cli/commands.h"

bool output_print(FILE *stream, char *text, GError **error) {
    bool written = fputs(text, stream) >= 0 && fflush(stream) == 0;
    if (!written)
        error_set(error, "cannot print the results: %s", g_strerror(errno));
    g_free(text);
    return written;
}

bool output_results(const Results *results, Format format, const char *folder, bool live, GError **error) {
    /* CSV has no place for notices or for the reason behind an exit status, so the text goes with it. */
    if (live || format == FORMAT_CSV)
        output_print(stderr, report_text(results, folder), NULL);
    if (format == FORMAT_TEXT)
        return live || output_print(stdout, report_text(results, folder), error);
    return output_print(stdout, format == FORMAT_CSV ? report_verdict_csv(results) : report_json(results), error);
}
