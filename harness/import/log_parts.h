/* What the readers of logs share. A reader cuts a file into named cells, and hands them to a sheet (sheet.h). */
#ifndef MEMCURVE_LOG_PARTS_H
#define MEMCURVE_LOG_PARTS_H

#include "base/table.h"
#include "import/format.h"
#include "import/log.h"

enum { LOG_MAX_CURVES = 16384, LOG_MAX_JSON_BYTES = 64 << 20, NO_COLUMN = -1 };

typedef struct {
    const char *path;
    const LogOptions *options;
    GPtrArray *wanted; /* by --column; NULL if none is */
    const Format *format;
    /* Of a table. */
    char delimiter;
    size_t header_line; /* or that of a title, which is no header; 0 for neither */
    bool has_header, has_one_column;

    GPtrArray *ranks;  /* RankCurves */
    GHashTable *index; /* of those, by their rank and label */
    GString *reading;  /* how it was read: the series, their unit and their axis */
    GPtrArray *notes;  /* doubts, and the columns that were left out */
    GArray *left_out;  /* of lines, a count for each reason */
} Log;

/* log.c. Takes the curve over. */
void log_add_curve(Log *log, int rank, const char *label, Curve *curve);
/* Counts a line as not judged. `why` is a literal that follows "left out N lines: ". */
void log_leave_out(Log *log, size_t line, const char *why);
#define CUT_OFF "the file ends in the middle of it"
/* Whether --column gave this heading, with or without its unit in brackets. */
bool log_names(const char *wanted, const char *heading);
bool log_wants(const Log *log, const char *heading);
/* A number, a date or a time: nothing that a header would hold. */
bool log_is_value(const char *cell);

/* lines.c. A line has no colours and no spaces at its end. */
typedef struct {
    char *text;
    size_t length, number;
    bool unterminated;
} Line;
typedef bool LineReader(void *context, Line *line, GError **error);
/* A copy without a terminal's colours, and with plain spaces. */
char *lines_plain(const char *text);
/* Hands over every line that has any text. */
bool lines_read(Source *source, size_t max_bytes, LineReader *reader, void *context, GError **error);

/* One for each ReaderKind; log_read_text takes aligned columns, patterns and prose. */
bool log_read_delimited(Log *log, Source *source, GError **error);
bool log_read_text(Log *log, Source *source, GError **error);
bool log_read_json(Log *log, Source *source, GError **error);

/* detect.c. Sets the log's format and what is known of its table, for a file that begins with `head`. */
void detect_format(Log *log, const char *head);
/* For telling a file's shape. */
char **aligned_words(const char *line);
bool prose_holds_memory(const char *line);

#endif
