#include <errno.h>
#include <unistd.h>

#include "cli/commands.h"

bool output_print(FILE *stream, char *text, GError **error) {
    bool written = fputs(text, stream) >= 0 && fflush(stream) == 0;
    if (!written)
        error_set(error, "cannot print the results: %s", g_strerror(errno));
    g_free(text);
    return written;
}

bool output_is_styled(FILE *stream) {
    const char *refusal = g_getenv("NO_COLOR"), *terminal = g_getenv("TERM");
    return isatty(fileno(stream)) && !(refusal && *refusal) && terminal && g_strcmp0(terminal, "dumb") != 0;
}

static Style style_of(FILE *stream) {
    static const char *const LOCALES[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    const char *locale = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(LOCALES) && !(locale && *locale); i++)
        locale = g_getenv(LOCALES[i]);
    bool is_utf8 = locale && g_regex_match_simple("utf-?8", locale, G_REGEX_CASELESS | G_REGEX_RAW, 0);
    return !output_is_styled(stream) ? STYLE_PLAIN : is_utf8 ? STYLE_GRAPHIC : STYLE_COLOURED;
}

bool output_results(const Results *results, const Options *options, const char *folder, bool live, GError **error) {
    Format format = options->format;
    if (options->rules.explain &&
        !output_print(live || format != FORMAT_TEXT ? stderr : stdout, report_explanation(results), error))
        return false;
    /* CSV has no place for notices or for the reason behind an exit status, so the text goes with it. */
    if (live || format == FORMAT_CSV)
        output_print(stderr, report_text(results, folder, style_of(stderr)), NULL);
    if (format == FORMAT_TEXT)
        return live || output_print(stdout, report_text(results, folder, style_of(stdout)), error);
    return output_print(stdout, format == FORMAT_CSV ? report_verdict_csv(results) : report_json(results), error);
}
