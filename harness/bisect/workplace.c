#include <ftw.h>
#include <stdio.h>

#include "bisect/history.h"

enum { MAX_OPEN_FOLDERS = 32 };

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    remove(path);
    return 0;
}

void workplace_remove(const char *path) {
    nftw(path, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

GStrv workplace_add_to_path(GStrv environment, const char *folder) {
    const char *old = g_environ_getenv(environment, "PYTHONPATH");
    g_autofree char *joined = g_strjoin(":", folder, old && *old ? old : NULL, NULL);
    return g_environ_setenv(environment, "PYTHONPATH", joined, TRUE);
}
