#include "import/pattern.h"

const GRegex *pattern_compiled(const char *literal) {
    static GHashTable *compiled; /* by the literal's address; it only ever gains what is constant */
    if (!compiled)
        compiled = g_hash_table_new(NULL, NULL);
    GRegex *regex = g_hash_table_lookup(compiled, literal);
    if (!regex) {
        regex =
            g_regex_new(literal, G_REGEX_RAW | G_REGEX_OPTIMIZE | G_REGEX_MULTILINE | G_REGEX_NEWLINE_ANYCRLF, 0, NULL);
        g_assert(regex);
        g_hash_table_insert(compiled, (char *)literal, regex);
    }
    return regex;
}

bool pattern_finds(const char *literal, const char *text) {
    return g_regex_match(pattern_compiled(literal), text, 0, NULL);
}

GMatchInfo *pattern_match(const char *literal, const char *text) {
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(pattern_compiled(literal), text, 0, &match) ? g_steal_pointer(&match) : NULL;
}

char *pattern_capture(const char *literal, const char *text) {
    g_autoptr(GMatchInfo) match = pattern_match(literal, text);
    return match ? g_match_info_fetch(match, 1) : NULL;
}

char *pattern_replace(const char *literal, const char *text, const char *by) {
    char *replaced = g_regex_replace_literal(pattern_compiled(literal), text, -1, 0, by, 0, NULL);
    return replaced ? replaced : g_strdup(text);
}
