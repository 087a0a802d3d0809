/* Reads memory out of lines of text, as in "step 50, loss 0.3, gpu mem: 812 MiB". Each number is labelled by the
 * words before it, and a size also by words such as "used" after it. */
#include <string.h>

#include "import/pattern.h"
#include "import/text_parts.h"

enum { MAX_LABEL_BYTES = 160, MAX_OPENING_BYTES = 400, MOST_COLUMNS_FOR_SIZES = 256, MOST_ALIKE = 64 };

/* Patterns match bytes, so \w and \s would take in parts of other characters. */
#define ASCII "A-Za-z0-9_"
#define NUMBER "\\d++(?:[.,]\\d++)*+(?:[eE][-+]?\\d++)?"
#define UNIT "(?: ?(?:[KMGTkmgt]i?[Bb]|[KMGT]i?|(?i:(?:kilo|mega|giga)?bytes)|B)(?![\\w:=]|/[a-z])| ?%)"
/* A value, perhaps as "USED/TOTAL". Times, signed changes, rates and the like are found only to be passed over. */
static const char VALUE[] =
    "(?<![" ASCII ".]|[" ASCII "]-)(?:(" NUMBER UNIT "?+(?: ?/ ?" NUMBER UNIT "?+)?+)"
    "(?![-:]\\d|[" ASCII "]| \\w+/s)|[-+]?\\d(?:[" ASCII "/]|[-:.,]\\d| \\w+/s)*+|(?i:nan|inf)\\b)";
#define NAMES_MEMORY MEMORY_WORDS "|(?i:_[kmg]i?b\\b|\\b[kmg]i?b_|\\([kmg]i?b\\)|^(?:max )?cached$)"
#define STORAGE_WORDS "(?i:disk|file|load|sav|writ|read|sen[dt]|receiv|checkpoint|ckpt|param|\\.pt)"
#define AFTERWORD                                                                                                      \
    "(?:of |in "                                                                                                       \
    ")?(?:[gc]pu|cuda|host|mem(?:ory)?|v?ram|rss|heap|used?|allocated|reserved|cached|free|available|total|peak|max)"  \
    "\\b"
/* Words after a size are its own, unless they label the next number. */
static const char AFTERWORDS[] =
    "(?i)\\G \\(?((?:" AFTERWORD " ?)++)(?: ?" NUMBER UNIT " (?:" AFTERWORD " ?)++)*+"
    "(?=$|[,;|.)/\\]]|- |\\((?![a-z]+\\))|(?:and|in|of|on|for|at|after|before|by|out|with)\\b)";

#define THEN_COUNT "['\"]? {0,8}[:=#]? {0,16}['\"\\[]? {0,16}"
#define WHOLE "(\\d++(?:,\\d{3}\\b)*+)(?!\\.\\d|e-| ?[KMG]i?B)"
#define NO_SUFFIX "(?<![\\w/-]|per )"
/* What holds from a line on, until another says otherwise. The first match for a column wins. */
static const struct {
    const char *column, *pattern;
} PLACES[] = {
    {"step", "(?i)\\bglobal[_ ](?:step|iter|iteration)" THEN_COUNT WHOLE},
    {"step", "\\] {0,4}\\[ {0,16}(\\d+)/ {0,16}\\d+\\]"},
    {"step", "(?i)(?:\\btrain[_/]|" NO_SUFFIX ")(?:step|iter|iteration|num_updates)(?:\\(\\w+\\))?" THEN_COUNT WHOLE},
    {"step", "(?i)\\bafter (\\d+) (?:iterations|steps|batches)"},
    {"step", "(?i)" NO_SUFFIX "batch(?:_idx)?" THEN_COUNT WHOLE},
    {"step", "(?i)(?|\\| {0,16}(\\d+)/\\d+ \\[|(?<!epoch|epoch |epoch: )\\[ {0,16}(\\d+)/ {0,16}\\d+\\])"},
    {"epoch", "(?i)\\bepoch(?:\\(train\\))?" THEN_COUNT "(\\d+(?:\\.\\d+)?)"},
    {"epoch", "\\[ {0,16}(\\d+)(?:/ {0,16}\\d+)?\\] {0,4}\\[ {0,16}\\d+/"},
    {"steps_per_epoch", "\\] {0,4}\\[ {0,16}\\d+/ {0,16}(\\d+)\\]"},
    {"round", "(?i)\\b(?:" ROUND_WORDS ")" THEN_COUNT WHOLE},
};

typedef struct {
    char *label, *value;
    int start;
    bool is_size, is_memory;
} Reading;

static void reading_clear(gpointer reading) {
    g_free(((Reading *)reading)->label);
    g_free(((Reading *)reading)->value);
}

#define BREAK "(?:[,;|\\t{}\\]]| - |  |[:.>] |=\\S+ )"
#define CLAUSE "(?:(?!" BREAK ").)"

/* The last clause of the words before a value. For a size it reaches back to one that names memory or a device. */
static char *label_in(const char *words, bool is_size) {
    static const char LOGGER_AND_END[] =
        "^.*(?:\\b(?:INFO|DEBUG|WARNING)\\b(?::\\w+:)?|\\w[_.]\\w+\\](?=.*\\w))|[ \\t:=|,;'\"\\[({~>-]+$";
    static const char REACHING[] = "^(?:.*" BREAK ")?(" CLAUSE "*?(?:" NAMES_MEMORY "|(?i:[gc]pu|cuda))" CLAUSE
                                   "*+(?:" BREAK "+" CLAUSE "*+){0,2})$";
    /* A number after "after" or "at" is no part of a name. */
    static const char NO_NAME[] =
        "^[^\\w\\x80-\\xFF]+|(?:[ \\t:=|,;'\"\\[\\]{}*#]|- )+|\\b(?:after|before|at)\\b\\D*\\K\\d.*";
    g_autofree char *bare = pattern_replace(LOGGER_AND_END, words, "");
    g_autofree char *clause = is_size ? pattern_capture(REACHING, bare) : NULL;
    clause = clause ? clause : pattern_capture("^(?:.*" BREAK "(?=.*\\w))?(.*)", bare);
    return g_strstrip(pattern_replace(NO_NAME, clause ? clause : "", " "));
}

/* A bare number is memory only where its label plainly introduces it. */
static bool is_introduced(const char *words, const char *rest) {
    return *rest != ':' &&
           pattern_finds("(?i)(?<!step|iter|iteration|epoch|batch|rank|pid|worker)['\"]? *[:=][\\s'\"\\[]*$|"
                         "(?:mem|memory|[rpu]ss|heap|allocated|reserved|used|usage|[kmg]i?b\\W?) +$",
                         words);
}

static char *size_label(const char *label, const char *device, const char *line, int *end) {
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *after = NULL;
    if (g_regex_match_full(pattern_compiled(AFTERWORDS), line, *end + (gssize)strnlen(line + *end, MAX_LABEL_BYTES),
                           *end, 0, &match, NULL)) {
        after = g_match_info_fetch(match, 1);
        g_match_info_fetch_pos(match, 1, NULL, end);
    }
    g_autofree char *name = g_strstrip(g_strjoin(" ", label, after, NULL));
    bool is_vague = !pattern_finds(MEMORY_WORDS "|" STORAGE_WORDS, name) &&
                    pattern_finds("(?i)\\b(?:[gc]pu|cuda|device|proc|process|used|usage|peak|cached)\\d*\\b", name);
    bool is_on_device = *device && !pattern_finds("(?i)gpu|cuda|device|" HOST_WORDS, name);
    return g_strstrip(g_strconcat(is_on_device ? device : "", " ", name, is_vague ? " memory" : "", NULL));
}

/* "allocated/reserved: 1/2 GiB" is two readings, and not one with its capacity. */
static void add_reading(GArray *readings, Reading reading) {
    g_autoptr(GMatchInfo) halves =
        reading.is_memory && strchr(reading.value, '/') &&
                pattern_finds("(?i)\\w/ ?(?!total|limit|cap|avail|free|used)\\w", reading.label)
            ? pattern_match("^([\\d.,]+) ?(\\w*) ?/ ?([\\d.,]+ ?(\\w*))$", reading.value)
            : NULL;
    g_array_append_val(readings, reading);
    if (!halves)
        return;
    g_auto(GStrv) parts = g_match_info_fetch_all(halves);
    g_free(reading.value);
    g_array_index(readings, Reading, readings->len - 1).value = g_strconcat(parts[1], parts[*parts[2] ? 2 : 4], NULL);
    reading.label = g_strdup(reading.label);
    reading.value = g_strdup(parts[3]);
    g_array_append_val(readings, reading);
}

static GArray *readings_in(const char *line) {
    GArray *readings = g_array_new(FALSE, FALSE, sizeof(Reading));
    g_array_set_clear_func(readings, reading_clear);
    g_autoptr(GString) words = g_string_new(NULL);
    g_autoptr(GMatchInfo) match = pattern_match(VALUE, line);
    g_autofree char *label = NULL;
    bool in_list = false;
    char device[sizeof "GPU 99"] = "";
    for (int from = 0, start = 0, end = 0; match && g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_match_info_fetch_pos(match, 0, &start, &end);
        g_string_append_len(words, line + from, MAX(start - from, 0));
        g_string_erase(words, 0, MAX((gssize)words->len - MAX_LABEL_BYTES, 0));
        g_autofree char *value = g_match_info_fetch(match, 1);
        from = end;
        if (!value || !*value) {
            g_clear_pointer(&label, g_free);
            g_string_truncate(words, 0);
            continue;
        }
        if (strlen(value) <= 2 && !strpbrk(value, "%KMGTB") &&
            pattern_finds("(?i)\\b(?:gpu|cuda|device)[ :=#\\[]$", words->str)) {
            g_snprintf(device, sizeof device, "GPU %s", value);
            g_string_append(words, value);
            continue;
        }
        Reading reading = {.start = start, .is_size = strpbrk(value, "BbKMGT") != NULL};
        /* A size with no words of its own, or the next item of a list, has the label before it. */
        bool goes_on = label && (reading.is_size || in_list) && pattern_finds("^[ ,(]*$", words->str);
        in_list = goes_on ? in_list : g_str_has_suffix(words->str, "[");
        if (!goes_on) {
            g_free(label);
            label = label_in(words->str, reading.is_size);
        }
        reading.label = reading.is_size ? size_label(label, device, line, &from)
                                        : g_strconcat(label, strchr(value, '%') ? " %" : "", NULL);
        bool names_memory = pattern_finds(NAMES_MEMORY, reading.label);
        reading.is_memory = names_memory && (reading.is_size || goes_on || is_introduced(words->str, line + end));
        /* A label goes on past a number that is not its value, as in "memory at step 5: 1 GiB". */
        if (reading.is_memory || reading.is_size || !pattern_finds(MEMORY_WORDS, words->str))
            g_string_truncate(words, 0);
        reading.value = g_steal_pointer(&value);
        add_reading(readings, reading);
    }
    return readings;
}

bool prose_holds_memory(const char *line) {
    g_autoptr(GArray) readings = pattern_finds(MEMORY_HINT, line) ? readings_in(line) : NULL;
    for (guint i = 0; readings && i < readings->len; i++)
        if (g_array_index(readings, Reading, i).is_memory)
            return true;
    return false;
}

static bool carry_places(Sheet *sheet, const char *line, bool *has_step, GError **error) {
    const char *found = "";
    for (size_t i = 0; i < G_N_ELEMENTS(PLACES); i++) {
        g_autofree char *cell = strcmp(PLACES[i].column, found) != 0 ? pattern_capture(PLACES[i].pattern, line) : NULL;
        if (!cell)
            continue;
        Column *column = sheet_column(sheet, found = PLACES[i].column, error);
        if (!column)
            return false;
        *has_step |= column->heading.holds == HOLDS_STEP;
        g_autofree char *ungrouped = strchr(cell, ',') ? pattern_replace(",", cell, "") : NULL;
        column_carry(column, ungrouped ? ungrouped : cell);
    }
    return true;
}

static bool put(Sheet *sheet, const char *heading, const char *cell, GError **error) {
    const Column *column = cell ? sheet_column(sheet, heading, error) : NULL;
    if (column)
        sheet_put(sheet, column, cell);
    return column || !cell;
}

/* A label that a line uses again, or that means something else in a table, gets a number. */
static bool put_measurement(Sheet *sheet, const Reading *reading, GError **error) {
    for (int count = 1; count <= MOST_ALIKE; count++) {
        g_autofree char *heading =
            g_strdup_printf(count > 1 ? "%s (%d)" : "%s", *reading->label ? reading->label : "size", count);
        Column *column = sheet_column(sheet, heading, error);
        if (!column)
            return false;
        Holds *holds = &column->heading.holds;
        *holds = reading->is_size && *holds <= HOLDS_OTHER ? HOLDS_SIZE : *holds;
        column->is_from_prose = true;
        if ((*holds <= HOLDS_OTHER || *holds >= HOLDS_SIZE) && sheet_put(sheet, column, reading->value))
            return true;
    }
    return error_set(error, "a line has more than %d values with the label '%.80s'", MOST_ALIKE, reading->label);
}

/* What may tell the lines of several sources apart: a rank, a launcher's prefix, their wording, and validation. */
static bool put_sources(Sheet *sheet, const char *line, int first_reading, bool has_step, GError **error) {
    g_autofree char *opening = g_strndup(line, MIN(first_reading, MAX_OPENING_BYTES));
    g_autofree char *rank = pattern_capture("(?i)(?<![a-z]|local_)rank['\"]?[ :=_]{0,8}(\\d{1,9})", line);
    g_autofree char *prefix =
        pattern_capture("^((?:[ :|-]*+(?:\\[[^]/]{0,60}\\](?:<\\w+>)?|\\([^)/]{0,60}\\)|[\\w.-]++(?=: | +\\|| - "
                        ")|(?:\\d++|INFO)(?= )))*+)",
                        opening);
    g_autofree char *wording =
        pattern_replace("(?i)(?:gpu|cuda|device)[ :]?\\d++(?![.%])(*SKIP)(*FAIL)|[^a-z]+", opening, " ");
    bool validates =
        has_step && pattern_finds("(?i)\\b(?:val|valid|validat\\w+|eval|evaluat\\w+|test|testing)\\b", opening);
    return put(sheet, "rank", rank, error) && put(sheet, "lines from", prefix, error) &&
           put(sheet, "lines like", g_strstrip(wording), error) &&
           put(sheet, "lines of", validates ? "validation" : NULL, error);
}

bool prose_read(Log *log, Sheet *sheet, const Line *line, GError **error) {
    LineStamp stamp = line_stamp(line);
    g_autofree char *text = g_strdup_printf("%.*s%s", stamp.start, line->text, line->text + stamp.end);
    bool has_step = false;
    if (!line_carry_stamp(sheet, line, stamp, error) || !carry_places(sheet, text, &has_step, error))
        return false;
    if (!log->wanted && !pattern_finds(MEMORY_HINT, text))
        return true;
    g_autoptr(GArray) readings = readings_in(text);
    int first = -1;
    bool may_add = sheet_width(sheet) < MOST_COLUMNS_FOR_SIZES && !strstr(text, "B/s"); /* the sizes of a transfer */
    for (guint i = 0; i < readings->len; i++) {
        const Reading *reading = &g_array_index(readings, Reading, i);
        const char *label = reading->label, *last_word = strrchr(label, ' ') ? strrchr(label, ' ') + 1 : label;
        const char *wanted = log_wants(log, label) ? label : last_word;
        bool is_wanted = log_wants(log, wanted), taken = true;
        if (is_wanted)
            taken = put(sheet, wanted, reading->value, error);
        else if (reading->is_memory || (reading->is_size && may_add && !pattern_finds(STORAGE_WORDS, label)))
            taken = put_measurement(sheet, reading, error);
        else if (reading->is_size)
            log_leave_out(log, line->number, "it has a size that is not named as memory; --pattern can read it");
        else if (pattern_finds(
                     "(?i)^(?:pid|worker(?:_id)?|local_rank|node|gpu(?:_id)?|device|t|time|elapsed|timestamp|loss)$",
                     last_word))
            taken = put(sheet, last_word, reading->value, error);
        if (!taken)
            return false;
        first = first < 0 && (is_wanted || reading->is_memory || reading->is_size) ? reading->start : first;
    }
    if (first < 0 && pattern_finds("(?i)\\b(?:mem|memory|rss|v?ram)\\b.{0,80}\\d", text))
        log_leave_out(log, line->number,
                      "it speaks of memory, but no number in it is labelled so; --pattern can read it");
    return (first < 0 || put_sources(sheet, text, first, has_step, error)) && sheet_end_record(sheet, line, error);
}
