/* Reads another tool's log of memory. formats.c lists the tools, and docs/internals/logs.md says how the rest is
 * understood. */
#ifndef MEMCURVE_LOG_H
#define MEMCURVE_LOG_H

#include "base/cell.h"
#include "base/source.h"
#include "model/rank.h"

typedef struct {
    GPtrArray *columns; /* names, or numbers from 1; NULL or empty to pick them by their headings */
    double unit;        /* bytes; 0 to take it from the log */
    Decimal decimal;
    const char *pattern; /* a regular expression with named groups, to read lines of text by; or NULL */
} LogOptions;

/* Returns the RankCurves in it, or NULL. `notices` gains a line on how it was read, then what was left out. */
GPtrArray *log_read_source(Source *source, const char *path, const LogOptions *options, GPtrArray *notices,
                           GError **error);

#endif
