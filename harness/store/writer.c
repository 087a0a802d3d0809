#include "store/writer.h"

#include <csv.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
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

void appender_flush(Appender *appender) {
    if (!appender->error && appender->descriptor < 0) {
        appender->descriptor = open(appender->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (appender->descriptor < 0 && errno == EEXIST && appender->rows->len < MAX_WAITING_BYTES)
            return;
        if (appender->descriptor < 0)
            error_set(&appender->error, "cannot create %s: %s", appender->path, g_strerror(errno));
    }
    for (size_t done = 0; !appender->error && done < appender->rows->len;) {
        ssize_t written = write(appender->descriptor, appender->rows->str + done, appender->rows->len - done);
        if (written < 0 && errno != EINTR)
            error_set(&appender->error, "cannot write %s: %s", appender->path, g_strerror(errno));
        done += (size_t)MAX(written, 0);
    }
    g_string_truncate(appender->rows, 0);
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
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666, error);
}

bool writer_put(const char *folder, const char *name, const char *content, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return writer_replace(path, content, error);
}
