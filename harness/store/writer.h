/* Writes CSV, quoted by libcsv, and whole files. */
#ifndef MEMCURVE_WRITER_H
#define MEMCURVE_WRITER_H

#include "base/error.h"

/* Each adds one cell and a comma; csv_end_row() turns the last comma into a newline. */
void csv_add_text(GString *rows, const char *text);
void csv_add_number(GString *rows, double number);
void csv_end_row(GString *rows);

/* A file that grows by whole rows while the job runs. Rows that cannot be written wait in memory, up to a bound,
 * and `error` says why for as long as any are waiting or have been dropped. */
typedef struct {
    char *path;
    int descriptor; /* -1 until the first flush */
    GString *rows;  /* waiting */
    GError *error;
    bool has_dropped;
} Appender;

/* Takes over `path`. */
Appender *appender_new(char *path, const char *header);
/* Creates the file if need be. It never takes over one that is there: the rows then wait for the next flush. */
void appender_flush(Appender *appender);
/* Removes the file, if this appender has made it. */
void appender_withdraw(const Appender *appender);
void appender_free(Appender *appender);

/* A path to a copy in memory, for this process's lifetime, of the file at `path` (optional) with `rest` after it.
 * NULL if that fails too. */
char *writer_in_memory(const char *path, const char *rest);

/* Replaces the file at once, so that a reader sees the old one or the new. */
bool writer_replace(const char *path, const char *content, GError **error);
/* The same for a file that changes all the time. It does not wait for the disk, which can take a second. */
bool writer_refresh(const char *path, const char *content, GError **error);
/* The same for FOLDER/NAME. */
bool writer_put(const char *folder, const char *name, const char *content, GError **error);

#endif
