#include "store/writer.h"

#include <csv.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/quantity.h"

enum { MAX_WAITING_BYTES = 4 << 20 };

void csv_add_text(GString *rows, const char *text) {
    text = text ? text : "";
    char first = text[strspn(text, " \t\r\n")];
    /* A spreadsheet would run such a cell as a formula. */
    g_autofree char *defused = first && strchr("=+-@", first) ? g_strconcat("'", text, NULL) : NULL;
    text = defused ? defused : text;
    if (strpbrk(text, ",\"\r\n")) {
        size_t start = rows->len, length = csv_write(NULL, 0, text, strlen(text));
        g_string_set_size(rows, start + length);
        csv_write(rows->str + start, length, text, strlen(text));
    } else {
        g_string_append(rows, text);
    }
    g_string_append_c(rows, ',');
}

void csv_add_number(GString *rows, double number) {
    g_string_append(rows, quantity_plain(number).text);
    g_string_append_c(rows, ',');
}

void csv_end_row(GString *rows) {
    rows->str[rows->len - 1] = '\n';
}

Appender *appender_new(char *path, const char *header) {
    Appender *appender = g_new(Appender, 1);
    *appender = (Appender){.path = path, .descriptor = -1, .rows = g_string_new(header)};
    g_string_append_c(appender->rows, '\n');
    return appender;
}

/* Returns how many bytes were written. */
static size_t write_out(int descriptor, const char *bytes, size_t length) {
    size_t done = 0;
    for (ssize_t written = 0; done < length && (written >= 0 || errno == EINTR); done += (size_t)MAX(written, 0))
        written = write(descriptor, bytes + done, length - done);
    return done;
}

void appender_flush(Appender *appender) {
    GString *rows = appender->rows;
    if (appender->descriptor < 0)
        appender->descriptor = open(appender->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    size_t done = appender->descriptor < 0 ? 0 : write_out(appender->descriptor, rows->str, rows->len);
    int cause = errno;
    g_string_erase(rows, 0, (gssize)done);
    if (!appender->has_dropped)
        g_clear_error(&appender->error);
    if (rows->len && !appender->error)
        error_set(&appender->error, "cannot write %s: %s", appender->path,
                  cause == EEXIST ? "two tasks claim that rank" : g_strerror(cause));
    const char *last = rows->len > MAX_WAITING_BYTES ? memrchr(rows->str, '\n', MAX_WAITING_BYTES) : NULL;
    if (last) {
        g_string_truncate(rows, (size_t)(last + 1 - rows->str));
        appender->has_dropped = true;
    }
}

char *writer_in_memory(const char *path, const char *rest) {
    g_autofree char *start = NULL;
    gsize length = 0;
    if (path && !g_file_get_contents(path, &start, &length, NULL))
        return NULL;
    int copy = memfd_create("memcurve-unwritten", MFD_CLOEXEC);
    if (copy >= 0 && write_out(copy, start, length) == length && write_out(copy, rest, strlen(rest)) == strlen(rest))
        return g_strdup_printf("/proc/self/fd/%d", copy);
    if (copy >= 0)
        close(copy);
    return NULL;
}

void appender_withdraw(const Appender *appender) {
    if (appender->descriptor >= 0)
        unlink(appender->path);
}

void appender_free(Appender *appender) {
    if (appender->descriptor >= 0)
        close(appender->descriptor);
    g_clear_error(&appender->error);
    g_string_free(appender->rows, TRUE);
    g_free(appender->path);
    g_free(appender);
}

bool writer_replace(const char *path, const char *content, GError **error) {
    return g_file_set_contents_full(path, content, -1,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0600, error);
}

bool writer_refresh(const char *path, const char *content, GError **error) {
    g_autofree char *fresh = g_strconcat(path, ".newest", NULL);
    bool is_written = g_file_set_contents_full(fresh, content, -1, G_FILE_SET_CONTENTS_NONE, 0600, error);
    if (is_written && rename(fresh, path) == 0)
        return true;
    if (is_written)
        g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno), "%s: %s", path, g_strerror(errno));
    unlink(fresh);
    return false;
}

bool writer_put(const char *folder, const char *name, const char *content, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return writer_replace(path, content, error);
}
