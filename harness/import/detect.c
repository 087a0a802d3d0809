/* Finds a file's format from its first chunk: by a tool's signature, or else by the shape of its lines. */
#include <string.h>

#include "import/log_parts.h"
#include "import/pattern.h"

enum { COUNTED_LINES = 200, LINES_UNDER_A_HEADER = 4, ROWS_ABOVE_A_HEADER = 12, SCORED_CELLS = 256 };

/* Commas come last, since in a file that has another delimiter they are decimal marks. */
static const char DELIMITERS[] = "\t;|,";

/* The first that about as many lines have, outside quotes, as any other; else 0. */
static char find_delimiter(char **lines) {
    int counts[sizeof DELIMITERS] = {0}, best = 0, filled = 0;
    for (; *lines && filled < COUNTED_LINES; lines++) {
        g_autofree char *unquoted = pattern_replace("\"[^\"]*+\"", *lines, "");
        filled += **lines != '\0';
        for (size_t i = 0; DELIMITERS[i]; i++) {
            counts[i] += strchr(unquoted, DELIMITERS[i]) != NULL;
            best = MAX(best, counts[i]);
        }
    }
    for (size_t i = 0; DELIMITERS[i] && 8 * best > filled; i++)
        if (10 * counts[i] >= 8 * best)
            return DELIMITERS[i];
    return 0;
}

typedef struct {
    bool is_row;       /* it has numbers for cells */
    bool names_memory; /* in one of several headings */
    int score;         /* the more headings it has, and the more of them we know, the likelier it is the header */
} Shape;

static Shape shape_of(const Log *log, const char *line, char delimiter) {
    g_auto(GStrv) cells = delimiter == ' ' ? aligned_words(line) : g_strsplit(line, (char[]){delimiter, '\0'}, -1);
    guint count = g_strv_length(cells), values = 0;
    for (guint i = 0; i < count; i++) {
        const char *cell = g_strstrip(g_strdelimit(cells[i], "\"", ' '));
        values += pattern_finds("^[-+]?\\d(?:[\\d.,:'_/-]|[ \\xA0\\xC2\\xE2\\x80\\xAF]+\\d{3})*+(?:[eE][-+]?\\d+)? ?"
                                "[A-Za-z%]{0,3}(?: / .*)?$",
                                cell) &&
                  (strchr(cell, '/') || log_is_value(cell));
    }
    bool is_setting = count && g_str_has_suffix(cells[0], ":") && !log->wanted;
    Shape shape = {.is_row = values && (delimiter != ' ' || (count > 1 && 3 * values >= count && !is_setting))};
    for (guint i = 0; i < MIN(count, SCORED_CELLS) && !values; i++) {
        Holds holds = log_wants(log, cells[i]) ? HOLDS_VALUE : format_heading(log->format, cells[i]).holds;
        shape.names_memory |= holds >= HOLDS_VALUE && count > 1;
        shape.score += cell_is_missing(cells[i]) ? 0 : holds ? 3 : 2;
    }
    return shape;
}

/* The share of rows among the first lines that have any text. */
static double share_of_rows(const Log *log, char **lines, int most_lines, char delimiter) {
    int rows = 0, filled = 0;
    for (; *lines && filled < most_lines; lines++) {
        filled += pattern_finds("\\w", *lines);
        rows += strpbrk(*lines, "0123456789") && shape_of(log, *lines, delimiter).is_row;
    }
    return filled ? (double)rows / filled : 0;
}

/* The first line of headings that names memory and has a row close below it, with one of these delimiters; or NULL. */
static char **find_memory_header(const Log *log, char **lines, const char *delimiters) {
    for (; *lines; lines++)
        for (const char *at = delimiters; *at && (log->wanted || pattern_finds(MEMORY_HINT, *lines)); at++)
            if (strchr(*lines, *at) && shape_of(log, *lines, *at).names_memory && !prose_holds_memory(*lines) &&
                share_of_rows(log, lines + 1, LINES_UNDER_A_HEADER, *at) > 0)
                return lines;
    return NULL;
}

/* Among the titles from `start` on. A lone title above rows of several cells is no header. */
static void place_header(Log *log, char **lines, char **start) {
    int best = 0, rows = 0;
    for (int i = 0; start[i] && i < COUNTED_LINES && rows < ROWS_ABOVE_A_HEADER; i++) {
        Shape shape = shape_of(log, start[i], log->delimiter);
        rows += shape.is_row;
        if (shape.score > best && (!rows || shape.score > 3 || log->has_one_column)) {
            best = shape.score;
            log->header_line = (size_t)(start + i - lines) + 1;
        }
    }
    log->has_header = best > (log->has_one_column ? 0 : 3);
}

static int count_prose(char **lines) {
    int count = 0;
    for (; *lines && count < COUNTED_LINES; lines++)
        count += prose_holds_memory(*lines);
    return count;
}

static bool wants_by_number(const Log *log) {
    return log->wanted && g_ascii_isdigit(*(const char *)log->wanted->pdata[0]);
}

/* Repeated headers and dates take up to two lines in three of a table. */
static ReaderKind find_by_shape(Log *log, char **lines) {
    enum { FEWEST_PROSE_LINES = 3 };
    static const double FEWEST_ROWS = 0.25, NEARLY_ALL = 0.99;
    char **header = find_memory_header(log, lines, DELIMITERS), **start = header ? header : lines;
    g_autofree char *declared = pattern_capture("(?i)^\"?sep=(.)", *lines);
    char found = (char)(declared ? *declared : find_delimiter(start));
    if (!found && header)
        found = find_delimiter((char *[]){*header, NULL});
    log->delimiter = (char)(found ? found : '\t');
    log->has_one_column = !found;
    guint count = g_strv_length(lines);
    bool is_header_alone = count <= 2 && shape_of(log, *lines, log->delimiter).names_memory;
    bool has_rows = is_header_alone || share_of_rows(log, start, COUNTED_LINES, log->delimiter) >= FEWEST_ROWS;
    bool has_prose = count_prose(lines) >= FEWEST_PROSE_LINES;
    if (header ? !has_rows && has_prose : has_prose || find_memory_header(log, lines, " \t"))
        return READ_PROSE;
    if (!header && !has_rows) {
        /* A log's first memory may come after pages of settings, so only a short file is known to have none. */
        bool has_sizes = log->wanted || pattern_finds("[^\\d\\s][:=]? [\\d.]+ ?[KMG]i?B\\b", lines[(count - 1) / 2]);
        log->has_one_column = false;
        if ((has_sizes && !wants_by_number(log)) ||
            share_of_rows(log, lines, COUNTED_LINES, log->delimiter = ' ') <
                (count < COUNTED_LINES || log->wanted ? FEWEST_ROWS : NEARLY_ALL))
            return READ_PROSE;
    }
    place_header(log, lines, start);
    return READ_DELIMITED;
}

/* A job may print the output of `free` or the like as it starts, and then go on to log its own memory. */
static bool is_only_quoted(const Format *format, const char *head, char **lines) {
    enum { MOST_QUOTATIONS = 8, FEWEST_OWN_LINES = 20, MOST_LINES_A_POLL = 16 };
    int quotations = 0;
    g_autoptr(GMatchInfo) match = pattern_match(format->signature, head);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL))
        if (++quotations > MOST_QUOTATIONS)
            return false;
    return count_prose(lines) > MAX(FEWEST_OWN_LINES, MOST_LINES_A_POLL * quotations);
}

void detect_format(Log *log, const char *head) {
    const char *line = NULL;
    const Format *format = format_by_signature(head, false, &line);
    /* The comma in a logger's stamp parts no cells. */
    g_autofree char *text = pattern_replace("(?<=:\\d\\d),(?=\\d{3}[] ])", *head ? head : " ", ".");
    g_auto(GStrv) lines = g_regex_split(pattern_compiled("\\r\\n?|\\n"), text, 0);
    bool is_tool = format && (format->reader == READ_ALIGNED || format->reader == READ_PATTERNS);
    log->format = format_general(READ_PROSE);
    log->delimiter = ' ';
    if (is_tool && is_only_quoted(format, head, lines))
        return;
    /* A column's number is its place in the line, of which a pattern knows nothing. */
    if (!format || (format->reader == READ_PATTERNS && wants_by_number(log))) {
        bool is_json = pattern_finds(FORMAT_JSON_START "(?:\\[\\s*)?\\{\\s*[\"}]", head);
        log->format = format_general(is_json ? READ_JSON : find_by_shape(log, lines));
        return;
    }
    log->format = format;
    /* Some tools write either way, and a spreadsheet saves any of them with delimiters. */
    char end = line[strcspn(line, "\t,;|\r\n")];
    if (format->reader == READ_ALIGNED && end && strchr(DELIMITERS, end)) {
        log->delimiter = end;
        place_header(log, lines, lines);
    }
}
