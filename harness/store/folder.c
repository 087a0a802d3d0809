#include "store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "store/writer.h"

/* The lock file holds the job's token. One byte of it is locked while claiming, and another while running. */
static const char LOCK_NAME[] = ".lock";
/* Some shared file systems have no locks, or only ones that other hosts do not see. So whoever is claiming also makes
 * this folder, and a watcher that is running keeps its file's time fresh. */
static const char CLAIM_NAME[] = ".claim";
enum { CLAIM_PATIENCE_US = 10000000, CLAIM_PAUSE_US = 20000, FRESH_S = 15 };
enum {
    CLAIMING_BYTE,
    RUNNING_BYTE,
    MAX_DEFAULT_NAMES = 1000,
    FIRST_RESERVE_BYTES = 256 << 10,
    RESERVE_BYTES = 16 << 10
};

static const char *const OUR_FILES[] = {
    "run.json",     "verdict.csv",    "sites.csv",  "junit.xml",      "report.html",
    "summary.md",   "comparison.csv", "suite.json", "scoreboard.csv", FOLDER_VERDICT_FILE,
    "findings.csv", FOLDER_STOP_FILE, "peaks.csv",  "peaks.folded",   NULL};
static const struct {
    const char *part, *pattern;
} OUR_PARTS[] = {{"curves", "^(rank|launcher|daemons)-\\d+\\.csv$"},
                 {"stacks", "^rank-\\d+-(frames|stacks|bytes|peaks)\\.csv(\\.newest)?$"},
                 {"processes", "^rank-\\d+\\.csv$"},
                 {"events", "^rank-\\d+\\.csv$"},
                 {"watchers", "^\\d+\\.json$"}};

/* Others may keep their own drawings there, so ours are known by how they begin. */
static void remove_charts(const char *folder) {
    g_autofree char *part = g_build_filename(folder, "charts", NULL);
    g_autoptr(GDir) listing = g_file_test(part, G_FILE_TEST_IS_SYMLINK) ? NULL : g_dir_open(part, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(part, name, NULL);
        char start[128] = "";
        int file = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
        if (file >= 0 && read(file, start, sizeof start - 1) > 0 &&
            (strstr(start, "class=\"chart\" role=") || g_str_has_prefix(start, "line,metric,step,value,peak\n")))
            unlink(path);
        if (file >= 0)
            close(file);
    }
}

/* Counts the files that are ours by name, and removes them if asked to. */
static int visit_our_files(const char *folder, bool remove) {
    int count = 0;
    for (const char *const *name = OUR_FILES; *name; name++) {
        g_autofree char *path = g_build_filename(folder, *name, NULL);
        count += remove ? unlink(path) == 0 : access(path, F_OK) == 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(OUR_PARTS); i++) {
        g_autofree char *part = g_build_filename(folder, OUR_PARTS[i].part, NULL);
        g_autoptr(GDir) listing = g_file_test(part, G_FILE_TEST_IS_SYMLINK) ? NULL : g_dir_open(part, 0, NULL);
        for (const char *name; listing && (name = g_dir_read_name(listing));) {
            g_autofree char *path = g_build_filename(part, name, NULL);
            count += g_regex_match_simple(OUR_PARTS[i].pattern, name, G_REGEX_RAW, 0) && (!remove || unlink(path) == 0);
        }
    }
    return count;
}

/* In a folder that anyone may write to, as /tmp, another user could have put a link or a folder in our way. */
static bool is_trusted(const char *path, GError **error) {
    g_autofree char *parent = g_path_get_dirname(path);
    struct stat own, above;
    if (strcmp(parent, path) == 0)
        return true;
    if (lstat(path, &own) == 0 && stat(parent, &above) == 0 && (above.st_mode & S_IWOTH) && (above.st_mode & S_ISVTX) &&
        own.st_uid != geteuid() && own.st_uid != above.st_uid)
        return error_set(error, "%s is another user's, in a shared folder; choose another place with --out", path);
    return is_trusted(parent, error);
}

static bool make_folder(const char *given, GError **error) {
    g_autofree char *path = g_canonicalize_filename(given, NULL), *parent = g_path_get_dirname(path);
    if (!is_trusted(path, error))
        return false;
    g_mkdir_with_parents(parent, 0777);
    if (g_mkdir_with_parents(given, 0700) != 0)
        return error_set(error, "cannot make %s: %s; choose another place with --out", given, g_strerror(errno));
    return is_trusted(path, error); /* again, for it may have come in between */
}

static bool make_part(const char *folder, const char *name, GError **error) {
    g_autofree char *part = g_build_filename(folder, name, NULL);
    return g_file_test(part, G_FILE_TEST_IS_SYMLINK)
               ? error_set(error, "%s is a link, which memcurve does not follow", part)
               : make_folder(part, error);
}

/* So a full disk is found before the job starts, and one that fills later still has room for the verdict. */
static bool reserve_space(Folder *folder, const FolderRequest *request, GError **error) {
    g_autofree char *path = g_build_filename(folder->path, ".reserve-XXXXXX", NULL);
    folder->reserve = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (folder->reserve >= 0 && unlink(path) == 0 &&
        (fallocate(folder->reserve, 0, 0, request->watcher ? RESERVE_BYTES : FIRST_RESERVE_BYTES) == 0 ||
         (errno != ENOSPC && errno != EDQUOT)))
        return true;
    return error_set(error, "cannot write in %s: %s; choose another place with --out", folder->path, g_strerror(errno));
}

void folder_release_reserve(Folder *folder) {
    if (folder->reserve >= 0)
        close(folder->reserve);
    folder->reserve = -1;
}

void folder_remove_run(const char *folder) {
    visit_our_files(folder, true);
    remove_charts(folder);
}

bool folder_renew_charts(const char *folder, GError **error) {
    remove_charts(folder);
    return make_part(folder, "charts", error);
}

/* Returns the kind of lock, or -1 where the file system has none. */
static int lock_byte(int lock, int command, short type, off_t byte) {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(lock, command, &range) == 0 ? range.l_type : -1;
}

void folder_show_life(const char *folder, int watcher) {
    g_autofree char *path = folder_watcher_path(folder, watcher);
    utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
}

/* With `trusts_locks`, only the watchers of other hosts count. */
static bool shows_life(const char *folder, bool trusts_locks) {
    struct utsname system = {0};
    uname(&system);
    g_autoptr(GArray) numbers = folder_list(folder, "watchers", "", ".json");
    for (guint i = 0; i < numbers->len; i++) {
        g_autofree char *path = folder_watcher_path(folder, g_array_index(numbers, int, i));
        struct stat file;
        g_autoptr(json_t) report =
            stat(path, &file) == 0 && file.st_mtime > time(NULL) - FRESH_S ? folder_read_json(path, NULL) : NULL;
        const char *host = json_string_value(json_object_get(report, "host"));
        if (report && !json_object_get(report, "ended") && !(trusts_locks && (!host || !strcmp(host, system.nodename))))
            return true;
    }
    return false;
}

static bool is_in_use(const char *folder, int lock) {
    int held = lock_byte(lock, F_OFD_GETLK, F_WRLCK, RUNNING_BYTE);
    return (held >= 0 && held != F_UNLCK) || shows_life(folder, held >= 0);
}

bool folder_is_in_use(const char *folder) {
    g_autofree char *path = g_build_filename(folder, LOCK_NAME, NULL);
    int lock = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOFOLLOW);
    bool in_use = lock >= 0 && is_in_use(folder, lock);
    if (lock >= 0)
        close(lock);
    return in_use;
}

/* One that stays as it is for long was left by a watcher that was killed. */
static void take_turn(const char *path) {
    struct stat seen = {0}, now = {0};
    for (gint64 since_us = 0; mkdir(path, 0700) != 0 && errno == EEXIST;
         g_usleep((gulong)g_random_int_range(1, CLAIM_PAUSE_US))) {
        if (lstat(path, &now) != 0 || now.st_ino != seen.st_ino || now.st_ctim.tv_nsec != seen.st_ctim.tv_nsec ||
            now.st_ctime != seen.st_ctime) {
            seen = now;
            since_us = g_get_monotonic_time();
        } else if (g_get_monotonic_time() - since_us > CLAIM_PATIENCE_US) {
            return;
        }
    }
}

static bool begin_run(const Folder *folder, const FolderRequest *request, json_t *manifest, GError **error) {
    for (size_t i = 0; i < G_N_ELEMENTS(OUR_PARTS); i++)
        if (!make_part(folder->path, OUR_PARTS[i].part, error))
            return false;
    if (ftruncate(folder->lock, 0) != 0 || pwrite(folder->lock, request->token, strlen(request->token), 0) < 0 ||
        (request->watchers > 1 && fdatasync(folder->lock) != 0 && errno != EINVAL))
        return error_set(error, "cannot write in %s: %s", folder->path, g_strerror(errno));
    g_autofree char *path = g_build_filename(folder->path, "run.json", NULL);
    return folder_write_json(path, manifest, error);
}

typedef enum { CLAIMED, TAKEN, BUSY, FAILED } Claim;

static bool has_file(const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) == 0;
}

/* One launch may start memcurve several times in a row, all with the same token. */
static bool may_join(Folder *folder, const FolderRequest *request) {
    g_autofree char *path = g_build_filename(folder->path, LOCK_NAME, NULL), *token = NULL;
    /* Opened anew, so that a network file system shows what another host has written. */
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_file_get_contents(path, &token, NULL, NULL) ||
        strcmp(token, request->token) != 0 || (!folder->joins_late && has_file(folder->path, FOLDER_VERDICT_FILE)))
        return false;
    g_autoptr(GArray) taken = folder_list(folder->path, "watchers", "", ".json");
    bool lacks_number = request->watcher == FOLDER_ANY_WATCHER;
    int number = MAX(request->watcher, 0);
    for (guint i = 0; i < taken->len; i++) {
        if (g_array_index(taken, int, i) == number && !lacks_number)
            return false;
        number += g_array_index(taken, int, i) == number;
    }
    if (lacks_number && !is_in_use(folder->path, folder->lock))
        return false;
    folder->watcher = number;
    return true;
}

static Claim claim_locked(Folder *folder, const FolderRequest *request, json_t *manifest, GError **error) {
    bool joins = may_join(folder, request);
    g_autofree char *own = folder_watcher_path(folder->path, folder->watcher);
    if (!joins) {
        if (is_in_use(folder->path, folder->lock))
            return BUSY;
        if (visit_our_files(folder->path, false) && !(request->force && request->out))
            return TAKEN;
        folder_remove_run(folder->path);
        if (manifest && !begin_run(folder, request, manifest, error))
            return FAILED;
    }
    lock_byte(folder->lock, F_OFD_SETLK, F_RDLCK, RUNNING_BYTE);
    return !manifest || writer_replace(own, "{}\n", error) ? CLAIMED : FAILED;
}

static Claim claim(Folder *folder, const FolderRequest *request, json_t *manifest, GError **error) {
    g_autofree char *path = g_build_filename(folder->path, LOCK_NAME, NULL);
    if (!make_folder(folder->path, error) || !reserve_space(folder, request, error))
        return FAILED;
    folder->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (folder->lock < 0) {
        error_set(error, "cannot write in %s: %s; choose another place with --out", folder->path, g_strerror(errno));
        return FAILED;
    }
    lock_byte(folder->lock, F_OFD_SETLKW, F_WRLCK, CLAIMING_BYTE);
    g_autofree char *turn = g_build_filename(folder->path, CLAIM_NAME, NULL);
    take_turn(turn);
    Claim outcome = claim_locked(folder, request, manifest, error);
    rmdir(turn);
    lock_byte(folder->lock, F_OFD_SETLK, F_UNLCK, CLAIMING_BYTE);
    return outcome;
}

/* Several watchers cannot agree on the time, but they share the token. */
static char *default_path(const FolderRequest *request, int attempt) {
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp =
        request->watchers > 1 ? g_strndup(request->token, 8) : g_date_time_format(now, "%Y%m%d-%H%M%S");
    g_autofree char *name =
        g_strcanon(g_strndup(request->name, 64), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.", '_');
    return attempt == 1 ? g_strdup_printf("memcurve-runs/%s-%s", name, stamp)
                        : g_strdup_printf("memcurve-runs/%s-%s-%d", name, stamp, attempt);
}

static bool find_and_claim(Folder *folder, const FolderRequest *request, bool joins_late, json_t *manifest,
                           GError **error) {
    for (int attempt = 1;; attempt++) {
        *folder = (Folder){request->out ? g_strdup(request->out) : default_path(request, attempt), -1, -1,
                           MAX(request->watcher, 0), joins_late};
        Claim outcome = claim(folder, request, manifest, error);
        if (outcome == CLAIMED || outcome == FAILED)
            return outcome == CLAIMED;
        if (outcome == BUSY && request->out)
            return error_set(error, "%s belongs to a run that is still going; choose another --out", folder->path);
        if (request->out || attempt == MAX_DEFAULT_NAMES)
            return error_set(error, "%s holds another run; choose another --out, or add --force to replace it",
                             folder->path);
        folder_clear(folder);
    }
}

bool folder_claim(Folder *folder, const FolderRequest *request, json_t *manifest, GError **error) {
    return find_and_claim(folder, request, true, manifest, error);
}

bool folder_claim_anew(Folder *folder, const FolderRequest *request, json_t *manifest, GError **error) {
    return find_and_claim(folder, request, false, manifest, error);
}

void folder_clear(Folder *folder) {
    if (folder->path && folder->lock >= 0)
        close(folder->lock);
    if (folder->path)
        folder_release_reserve(folder);
    g_clear_pointer(&folder->path, g_free);
}

bool folder_for_reports(const char *path, bool force, GError **error) {
    return (force || !visit_our_files(path, false) ||
            error_set(error, "%s holds other results; choose another --out, or add --force to replace its reports",
                      path)) &&
           make_folder(path, error);
}

char *folder_watcher_path(const char *folder, int watcher) {
    return g_strdup_printf("%s/watchers/%d.json", folder, watcher);
}

static int ascending(const void *a, const void *b) {
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

GArray *folder_list(const char *folder, const char *part, const char *prefix, const char *suffix) {
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(int));
    g_autofree char *path = g_build_filename(folder, part, NULL);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        int number = g_str_has_prefix(name, prefix) ? (int)strtol(name + strlen(prefix), NULL, 10) : -1;
        g_autofree char *expected = g_strdup_printf("%s%d%s", prefix, number, suffix);
        if (number >= 0 && strcmp(name, expected) == 0)
            g_array_append_val(numbers, number);
    }
    g_array_sort(numbers, ascending);
    return numbers;
}

json_t *folder_read_json(const char *path, GError **error) {
    struct stat file;
    if (stat(path, &file) == 0 && (!S_ISREG(file.st_mode) || file.st_size > FOLDER_MAX_JSON_BYTES)) {
        error_set(error, "%s is no plain file of at most %d MiB", path, FOLDER_MAX_JSON_BYTES >> 20);
        return NULL;
    }
    json_error_t fault;
    json_t *json = json_load_file(path, 0, &fault);
    if (json_is_object(json))
        return json;
    if (json)
        error_set(error, "%s holds no JSON object", path);
    else if (fault.line > 0)
        error_set(error, "%s: line %d, column %d: %s", path, fault.line, fault.column, fault.text);
    else
        error_set(error, "%s", fault.text);
    json_decref(json);
    return NULL;
}

bool folder_check_format(const json_t *json, const char *path, GError **error) {
    json_int_t format = json_integer_value(json_object_get(json, "format_version"));
    if (format < 1)
        return error_set(error, "%s is not memcurve's: it has no format_version", path);
    return format <= FOLDER_FORMAT ||
           error_set(error, "%s has format %lld, and this memcurve reads up to %d; use a newer one", path, format,
                     FOLDER_FORMAT);
}

char *folder_json_text(const json_t *json) {
    char *text = json_dumps(json, JSON_INDENT(2) | JSON_REAL_PRECISION(15)), *content = g_strconcat(text, "\n", NULL);
    free(text);
    return content;
}

bool folder_write_json(const char *path, const json_t *json, GError **error) {
    g_autofree char *content = folder_json_text(json);
    return content ? writer_replace(path, content, error) : error_set(error, "cannot write %s: out of memory", path);
}

json_t *json_text(const char *text) {
    g_autofree char *printable = text ? text_printable(text) : NULL;
    return text ? json_string(printable) : json_null();
}
