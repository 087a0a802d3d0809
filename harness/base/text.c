#include "base/text.h"

#include <string.h>

/* Forms that nothing but a secret has, so that they can be masked even in the name of a file. */
static const char SURE_SECRETS[] =
    "(?<![A-Za-z0-9])(?:(?:hf_|gh[posur]_|[sr]k_live_)[A-Za-z0-9]{24,}|(?:AKIA|ASIA)[A-Z0-9]{16}\\b|AIza[\\w-]{35}|"
    "(?:github_pat_|glpat-|nvapi-|wandb_v1_|xox[a-z]-|sk-|pypi-)(?=[\\w-]*[A-Za-z0-9]{20})[\\w-]+|"
    "eyJ[\\w-]{8,}\\.[\\w-]{8,}\\.[\\w-]*)|(?<=://)[^/\\s\"':@]*:[^/\\s\"']+(?=@)";
enum { SHORTEST_SURE_SECRET = 7 };

static char *without_sure_secrets(const char *valid) {
    static GRegex *regex;
    if (g_once_init_enter(&regex))
        g_once_init_leave(&regex, g_regex_new(SURE_SECRETS, G_REGEX_OPTIMIZE | G_REGEX_RAW, 0, NULL));
    if (strlen(valid) < SHORTEST_SURE_SECRET || !g_regex_match(regex, valid, 0, NULL))
        return g_strdup(valid);
    char *masked = g_regex_replace_literal(regex, valid, -1, 0, TEXT_MASK, 0, NULL);
    return masked ? masked : g_strdup(TEXT_MASK);
}

char *text_printable(const char *text) {
    g_autofree char *whole = g_utf8_make_valid(text, -1), *valid = without_sure_secrets(whole);
    GString *printable = g_string_new(NULL);
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        bool turns_text = (character >= 0x2028 && character <= 0x202E) || (character >= 0x2066 && character <= 0x2069);
        g_string_append_unichar(
            printable, g_unichar_iscntrl(character) || turns_text || (character | 1) == 0xFFFF ? ' ' : character);
    }
    return g_string_free(printable, FALSE);
}

const char *text_intern_among(GHashTable *seen, guint most, const char *text) {
    g_autofree char *printable = text_printable(text);
    if (g_hash_table_size(seen) < most)
        g_hash_table_add(seen, (char *)g_intern_string(printable));
    return g_hash_table_lookup(seen, printable);
}

static size_t edit_distance(const char *a, const char *b) {
    size_t length = strlen(b);
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (g_ascii_tolower(*a) != g_ascii_tolower(b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

char *text_near(const char *typed, const char *const *names) {
    GString *near = g_string_new(NULL);
    for (; *names; names++)
        if (edit_distance(typed, *names) <= 1 + strlen(typed) / 4 || (strlen(typed) >= 3 && strstr(*names, typed)))
            g_string_append_printf(near, "%s%s", near->len ? ", " : "", *names);
    return g_string_free(near, near->len == 0);
}

void text_note(GPtrArray *notes, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *note = text_printable(raw);
    if (!g_ptr_array_find_with_equal_func(notes, note, g_str_equal, NULL))
        g_ptr_array_add(notes, g_steal_pointer(&note));
}
