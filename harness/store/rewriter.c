#include "store/rewriter.h"

static gpointer rewrite(gpointer data) {
    Rewriter *rewriter = data;
    rewriter->write(rewriter->path, rewriter->content, &rewriter->error);
    g_atomic_int_set(&rewriter->is_busy, false);
    return NULL;
}

bool rewriter_is_busy(const Rewriter *rewriter) {
    return g_atomic_int_get(&rewriter->is_busy);
}

void rewriter_begin(Rewriter *rewriter, WriteFile *write, char *path, char *content) {
    *rewriter = (Rewriter){write, path, content, .is_busy = true};
    rewriter->thread = g_thread_try_new("rewriter", rewrite, rewriter, NULL);
    if (!rewriter->thread) /* the job may have used up the threads */
        rewrite(rewriter);
}

bool rewriter_finish(Rewriter *rewriter, GError **error) {
    if (rewriter->thread)
        g_thread_join(rewriter->thread);
    bool is_written = !rewriter->error;
    if (rewriter->error)
        g_propagate_error(error, rewriter->error);
    g_free(rewriter->path);
    g_free(rewriter->content);
    *rewriter = (Rewriter){0};
    return is_written;
}
