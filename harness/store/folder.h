/* Making and claiming a run folder, and the JSON files in it. docs/internals/formats.md describes the layout. */
#ifndef MEMCURVE_FOLDER_H
#define MEMCURVE_FOLDER_H

#include <jansson.h>

#include "base/error.h"

enum { FOLDER_ANY_WATCHER = -1 };
enum { FOLDER_FORMAT = 1, FOLDER_MAX_RANKS = 65536, FOLDER_MAX_JSON_BYTES = 16 << 20 };

/* Made by the first watcher that ends its ranks at --duration. */
#define FOLDER_STOP_FILE ".stop"
/* Made by the watcher that reports for all, which then puts the exit status in it. */
#define FOLDER_VERDICT_FILE ".verdict"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* A run has one watcher, a memcurve process, for each task that the launcher started. */
typedef struct {
    const char *out;       /* NULL: a new folder under memcurve-runs/ */
    const char *name;      /* of the scenario or the program */
    const char *token;     /* the same for all watchers of one job, and for no other */
    int watcher, watchers; /* `watcher` may be FOLDER_ANY_WATCHER, for the first number that is free */
    bool force;
} FolderRequest;

typedef struct {
    char *path;
    int lock;        /* held while this process lives, so that not even --force takes a running job's folder */
    int reserve;     /* a nameless file that holds disk space for the reports; or -1 */
    int watcher;     /* the number that it has claimed */
    bool joins_late; /* a run that has been judged already */
} Folder;

/* Whichever watcher comes first writes `manifest` as run.json. Without one the folder is for a suite. */
bool folder_claim(Folder *folder, const FolderRequest *request, json_t *manifest, GError **error);
/* The same where the job's next run may have this token too, as pods do: a run that has been judged is not joined. */
bool folder_claim_anew(Folder *folder, const FolderRequest *request, json_t *manifest, GError **error);
/* Whether a watcher is still at work there, in this process or any other. */
bool folder_is_in_use(const char *folder);
/* Every few seconds, for those who cannot see the watcher's lock. */
void folder_show_life(const char *folder, int watcher);
void folder_release_reserve(Folder *folder);
void folder_clear(Folder *folder);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Folder, folder_clear)

/* Makes a folder for reports alone. One that holds a run or reports is refused, short of `force`. */
bool folder_for_reports(const char *path, bool force, GError **error);

/* Removes memcurve's files, and no others. */
void folder_remove_run(const char *folder);
/* Makes FOLDER/charts, with none of our files in it. */
bool folder_renew_charts(const char *folder, GError **error);

char *folder_watcher_path(const char *folder, int watcher);
/* The numbers N of the files PREFIX N SUFFIX in FOLDER/PART, in order, as a GArray of int. */
GArray *folder_list(const char *folder, const char *part, const char *prefix, const char *suffix);

json_t *folder_read_json(const char *path, GError **error);
/* Refuses a newer format, and a file without one. */
bool folder_check_format(const json_t *json, const char *path, GError **error);
bool folder_write_json(const char *path, const json_t *json, GError **error);
/* The text that folder_write_json() writes. */
char *folder_json_text(const json_t *json);
/* A JSON string from any bytes. */
json_t *json_text(const char *text);

#endif
