/* Replaces a file again and again while the job runs, on a thread of its own. On a busy disk even a rename can take
 * seconds, and a watcher that waited for it would miss all that the job did meanwhile. */
#ifndef MEMCURVE_REWRITER_H
#define MEMCURVE_REWRITER_H

#include "store/writer.h"

/* writer_replace() or writer_refresh() */
typedef bool WriteFile(const char *path, const char *content, GError **error);

/* Begins as all zeros. */
typedef struct {
    WriteFile *write;
    char *path, *content;
    GThread *thread;
    int is_busy;
    GError *error;
} Rewriter;

bool rewriter_is_busy(const Rewriter *rewriter);
/* The write before it must have been finished. Takes over `path` and `content`. */
void rewriter_begin(Rewriter *rewriter, WriteFile *write, char *path, char *content);
/* Waits for the last write, if there is one. False if that has failed. */
bool rewriter_finish(Rewriter *rewriter, GError **error);

#endif
