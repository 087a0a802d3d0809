/* The logs that memcurve knows by sight: for each, how to know it, which reader takes it, and what is peculiar to it.
 */
#ifndef MEMCURVE_FORMAT_H
#define MEMCURVE_FORMAT_H

#include "import/heading.h"

typedef enum {
    READ_DELIMITED, /* cells between commas or the like */
    READ_ALIGNED,   /* columns between spaces, under a header that may repeat */
    READ_PATTERNS,  /* only the lines that the format's patterns match */
    READ_PROSE,     /* lines of text: the format's patterns, then columns under a header, then labelled values */
    READ_JSON,
} ReaderKind;

/* What a tool means by a heading, where that is not what anyone else would. */
typedef struct {
    const char *heading; /* a pattern */
    Holds holds;
    double unit; /* of a value that names none. Where there is one, the tool's MB and GB are MiB and GiB */
    Role role;   /* for memory */
} Meaning;

/* Each list ends with an empty entry. */
enum { FORMAT_MAX_MEANINGS = 6, FORMAT_MAX_PATTERNS = 5 };
/* A pattern for what may stand before JSON: comments, and the fence of a block that was pasted. */
#define FORMAT_JSON_START "\\A\\s*+(?:(?:```|//|#).*+\\s*+)*+"

typedef struct {
    const char *name;
    const char *signature; /* a pattern that the file's first chunk matches; NULL for a format that is any tool's */
    ReaderKind reader;
    Meaning meanings[FORMAT_MAX_MEANINGS];
    /* Their named groups are cells. A match that holds no memory sets the time, step or GPU of the lines after it. */
    const char *patterns[FORMAT_MAX_PATTERNS];
    const char *decoration;            /* a pattern for lines that hold no measurement */
    const char *restart;               /* one for the line that opens each run of several */
    const char *left_out, *why;        /* one for lines that hold memory which is not to be judged, and the reason */
    const char *advice;                /* for a log that holds no memory in use */
    int digits;                        /* the fewest significant ones, for a tool that drops trailing zeros */
    bool is_named_after_its_metric;    /* the columns are the time, the value and the step, with no header */
    bool total_shows_unit;             /* the tool does not say which unit it was asked for */
    const char *free, *share, *caches; /* headings, for a tool whose older versions count caches as used */
} Format;

/* The first format whose signature this text matches, or NULL. `line` is set to where the match's line begins. */
const Format *format_by_signature(const char *text, bool only_prose, const char **line);
/* The format of any tool's log that is read in this way. */
const Format *format_general(ReaderKind reader);
/* heading_read, but as this format means it. */
Heading format_heading(const Format *format, const char *text);

#endif
