/* Reads columns that stand between spaces, under a header that may repeat, with dates and messages between the polls.
 */
#include <string.h>

#include "base/quantity.h"
#include "import/clock.h"
#include "import/pattern.h"
#include "import/text_parts.h"

/* A cell is a word, but for dates, a unit or a percent sign after a space, and "USED / LIMIT". */
#define WORD_UNIT "(?: (?:[KMGTk]i?B|%|[AP]M|[(\\[][^\\s()\\[\\]]{1,12}[)\\]])(?!\\S))?"
static const char WORD[] = "(?=[A-Z]|\\d{4}[-/])(?=" CLOCK_DATE ")" CLOCK_STAMP "|" CLOCK_MONTH " {1,2}\\d\\d?(?!\\S)|"
                           "\\S+" WORD_UNIT "(?: / \\S+" WORD_UNIT ")?";
/* Where headings hold spaces, it takes two to part them. */
static const char PHRASE[] = "\\S+(?: \\S+)*+";

typedef struct {
    char *text;
    int start, end;
    Column *column; /* of a heading */
} Word;

static void word_clear(gpointer word) {
    g_free(((Word *)word)->text);
}

static Word *word_at(GArray *words, guint place) {
    return &g_array_index(words, Word, place);
}

static GArray *cut(const char *pattern, const char *text, int from) {
    GArray *words = g_array_new(FALSE, FALSE, sizeof(Word));
    g_array_set_clear_func(words, word_clear);
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match_full(pattern_compiled(pattern), text, -1, from, 0, &match, NULL);
    for (; g_match_info_matches(match) && words->len <= TABLE_MAX_COLUMNS; g_match_info_next(match, NULL)) {
        Word word = {.text = g_match_info_fetch(match, 0)};
        g_match_info_fetch_pos(match, 0, &word.start, &word.end);
        g_array_append_val(words, word);
    }
    return words;
}

char **aligned_words(const char *line) {
    g_autoptr(GArray) words = cut(WORD, line, (int)strspn(line, "# "));
    char **texts = g_new0(char *, words->len + 1);
    for (guint i = 0; i < words->len; i++)
        texts[i] = g_steal_pointer(&word_at(words, i)->text);
    return texts;
}

void aligned_clear(Aligned *aligned) {
    g_clear_pointer(&aligned->header_line, g_free);
    g_clear_pointer(&aligned->header, g_array_unref);
    g_clear_pointer(&aligned->phrases, g_array_unref);
    g_clear_pointer(&aligned->units, g_array_unref);
}

static bool is_in_prose(const Aligned *aligned) {
    return aligned->log->format->reader == READ_PROSE;
}

/* A line without values is a header, the units under one, or a message. */
static void read_words_alone(Aligned *aligned, const Line *line, int from, GArray *words) {
    enum { SCORED_WORDS = 64, FEWEST_KNOWN = 2 };
    int known = 0;
    bool has_memory = false, has_unit = false, has_rates = false;
    for (guint i = 0; i < MIN(words->len, SCORED_WORDS); i++) {
        g_autofree char *bare = g_strstrip(g_strdelimit(g_strdup(word_at(words, i)->text), "()[]", ' '));
        Heading heading = format_heading(aligned->log->format, word_at(words, i)->text);
        bool is_wanted = log_wants(aligned->log, word_at(words, i)->text);
        known += heading.holds != HOLDS_UNKNOWN || is_wanted;
        has_memory |= heading.holds >= HOLDS_SPARE || is_wanted;
        has_unit |= quantity_unit(bare) > 0 && strlen(bare) > 1;
        has_rates |= strchr(bare, '%') || g_str_has_suffix(bare, "/s"); /* as in the other tables that sar prints */
    }
    bool is_better = aligned->has_rows ? (has_memory && known >= FEWEST_KNOWN) || (has_rates && words->len > 2)
                                       : has_memory > aligned->has_memory || known >= aligned->known;
    if (aligned->header && has_unit && words->len == aligned->header->len) {
        g_clear_pointer(&aligned->units, g_array_unref);
        aligned->units = g_array_ref(words);
    } else if ((!aligned->header || is_better) && (!is_in_prose(aligned) || (has_memory && words->len > 1))) {
        aligned_clear(aligned);
        aligned->header_line = g_strdup(line->text + from);
        aligned->header = g_array_ref(words);
        aligned->phrases = cut(PHRASE, line->text, from);
        aligned->known = known;
        aligned->has_memory = has_memory;
        aligned->has_rows = false;
        sheet_begin_poll(aligned->sheet);
    }
}

static bool add_columns(Aligned *aligned, guint cells, GError **error) {
    bool has_known_words = aligned->log->format->meanings[0].heading != NULL;
    if (!has_known_words && aligned->header->len != cells && aligned->phrases->len == cells) {
        g_array_unref(aligned->header);
        aligned->header = g_array_ref(aligned->phrases);
    }
    g_clear_pointer(&aligned->phrases, g_array_unref);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < aligned->header->len; i++) {
        Word *heading = word_at(aligned->header, i);
        /* The lines of text around a table count the same steps. */
        Holds holds = is_in_prose(aligned) ? heading_read(heading->text).holds : HOLDS_OTHER;
        const char *name = holds == HOLDS_STEP ? "step" : holds == HOLDS_EPOCH ? "epoch" : heading->text;
        heading->column = sheet_column(aligned->sheet, name, error);
        if (heading->column && !g_hash_table_add(taken, heading->column)) {
            g_autofree char *numbered = g_strdup_printf("%s (column %u)", heading->text, i + 1);
            heading->column = sheet_column(aligned->sheet, numbered, error);
        }
        if (!heading->column)
            return false;
        if (aligned->units && i < aligned->units->len)
            column_take_unit(heading->column, word_at(aligned->units, i)->text);
    }
    return true;
}

static Holds holds_at(const Aligned *aligned, guint place) {
    return place < aligned->header->len ? word_at(aligned->header, place)->column->heading.holds : HOLDS_OTHER;
}

/* Where cells are blank, each word belongs to the heading that it stands under. */
static bool fit_by_place(const Aligned *aligned, guint first, GArray *words, char **cells) {
    guint place = first;
    for (guint i = 0; i < words->len; i++, place++) {
        const Word *word = word_at(words, i);
        while (place < aligned->header->len && word_at(aligned->header, place)->end <= word->start)
            place++;
        if (place == aligned->header->len || word_at(aligned->header, place)->start >= word->end)
            return false;
        cells[place] = g_strdup(word->text);
    }
    return true;
}

/* Fills a cell for each heading from `first` on. Words that are over belong to a command, or to a last remark. */
static bool fit(const Aligned *aligned, const Line *line, guint first, GArray *words, char **cells) {
    guint count = aligned->header->len, text = first;
    if (words->len < count - first)
        return !line->unterminated && fit_by_place(aligned, first, words, cells);
    guint over = words->len - (count - first);
    while (text + 1 < count && holds_at(aligned, text) != HOLDS_TITLE &&
           !pattern_finds("^(?:COMMAND|CMD)$", word_at(aligned->header, text)->text))
        text++;
    if (over && (text >= count || holds_at(aligned, text) >= HOLDS_VALUE))
        return false;
    for (guint place = first; place < count; place++) {
        const Word *from = word_at(words, place - first + (place > text ? over : 0));
        const Word *to = place == text ? from + over : from;
        cells[place] = g_strndup(line->text + from->start, (size_t)(to->end - from->start));
    }
    return true;
}

static bool has_numbers_in_place(const Aligned *aligned, char **cells) {
    for (guint i = 0; i < aligned->header->len; i++) {
        const Column *column = word_at(aligned->header, i)->column;
        Holds holds = column->heading.holds;
        bool is_number = holds == HOLDS_STEP || holds == HOLDS_EPOCH || sheet_may_judge(aligned->sheet, column);
        if (is_number && cells[i] && !cell_is_missing(cells[i]) &&
            !pattern_finds("^-?\\d[\\w.,+' ]*(?:$|/)|^--", cells[i]))
            return false;
    }
    return true;
}

static bool read_row(Aligned *aligned, const Line *line, LineStamp stamp, GArray *words, bool *is_taken,
                     GError **error) {
    if (aligned->phrases && !add_columns(aligned, words->len, error))
        return false;
    /* The stamp that opens a row stands under the first heading, the first two, or none. */
    guint count = aligned->header->len, first = holds_at(aligned, 0) == HOLDS_DATE;
    first += holds_at(aligned, first) == HOLDS_TIME ||
             (!first && holds_at(aligned, 0) == HOLDS_UNKNOWN && words->len + 1 == count);
    first = stamp.opens_line ? first : 0;
    g_autoptr(GPtrArray) row = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(row, (gint)count);
    char **cells = (char **)row->pdata;
    bool fits = fit(aligned, line, first, words, cells) && has_numbers_in_place(aligned, cells);
    if (first && fits)
        cells[first - 1] = g_strndup(line->text + stamp.start, (size_t)(stamp.end - stamp.start));
    else if ((stamp.opens_line || !fits) && !line_carry_stamp(aligned->sheet, line, stamp, error))
        return false;
    bool looks_like_a_row = !is_in_prose(aligned) || g_ascii_isdigit(*word_at(words, 0)->text);
    if (!fits && aligned->has_memory && (stamp.opens_line || !stamp.end) && looks_like_a_row)
        log_leave_out(aligned->log, line->number,
                      line->unterminated ? CUT_OFF
                                         : "it does not fit the columns of the header; --pattern can read it");
    aligned->has_rows |= *is_taken = fits;
    for (guint i = 0; i < count && fits; i++)
        if (cells[i])
            sheet_put(aligned->sheet, word_at(aligned->header, i)->column, cells[i]);
    return sheet_end_record(aligned->sheet, line, error);
}

/* Among lines of text, a sentence about memory is no header. One that is padded or has only headings may be. */
static bool is_first_row(const Aligned *aligned, GArray *words, guint values) {
    bool is_plain = strpbrk(aligned->header_line, "\t") || strstr(aligned->header_line, "  ") ||
                    (guint)aligned->known == aligned->header->len || values == words->len;
    return is_plain && 3 * values >= words->len && 2 * words->len >= aligned->phrases->len;
}

bool aligned_read(Aligned *aligned, const Line *line, bool *is_taken, GError **error) {
    if (is_in_prose(aligned) && !aligned->header &&
        (pattern_finds("^[^a-z]*+[a-z].*\\s\\d", line->text) ||
         !(aligned->log->wanted || pattern_finds(MEMORY_HINT, line->text))))
        return true;
    LineStamp stamp = line_stamp(line);
    /* A count of bytes looks like one of seconds, so that is a stamp only on a line of its own between rows. */
    bool is_count = !memchr(line->text + stamp.start, ':', (size_t)(stamp.end - stamp.start));
    if (is_count && (pattern_finds("\\w", line->text + stamp.end) || (aligned->header && aligned->header->len == 1)))
        stamp = (LineStamp){0};
    int from = stamp.opens_line ? stamp.end + (line->text[stamp.end] == ']') : 0;
    bool is_comment = line->text[from + (int)strspn(line->text + from, " ")] == '#';
    from += (int)strspn(line->text + from, "# ");
    if (!pattern_finds("\\w", line->text + from) ||
        (stamp.end && !stamp.opens_line && !pattern_finds("\\d", line->text + stamp.end) &&
         strcspn(line->text, "0123456789") >= (size_t)stamp.start)) {
        if (stamp.end)
            sheet_begin_poll(aligned->sheet);
        return line_carry_stamp(aligned->sheet, line, stamp, error);
    }
    if (g_strcmp0(line->text + from, aligned->header_line) == 0) {
        sheet_begin_poll(aligned->sheet);
        return true;
    }
    g_autoptr(GArray) words = cut(WORD, line->text, from);
    if (words->len > TABLE_MAX_COLUMNS)
        return is_in_prose(aligned) ||
               error_set(error, "line %zu has more than %d columns", line->number, TABLE_MAX_COLUMNS);
    guint values = 0;
    for (guint i = 0; i < words->len; i++)
        values += g_ascii_isdigit(*word_at(words, i)->text) || g_str_has_prefix(word_at(words, i)->text, "--");
    if (is_in_prose(aligned) && prose_holds_memory(line->text))
        return true;
    if (!values)
        read_words_alone(aligned, line, from, words);
    else if (is_in_prose(aligned) && aligned->header && aligned->phrases && !is_comment &&
             !is_first_row(aligned, words, values))
        aligned_clear(aligned);
    else if (!aligned->header && !is_comment && g_ascii_isdigit(line->text[from]) && !is_in_prose(aligned))
        log_leave_out(aligned->log, line->number, "it stands above the header");
    return !values || is_comment || !aligned->header || read_row(aligned, line, stamp, words, is_taken, error);
}
