#include "base/source.h"

#include <errno.h>
#include <string.h>
#include <uchardet.h>

enum { TELLING_BYTES = 256 };

static bool fill(Source *source, GError **error) {
    source->raw_length +=
        fread(source->raw + source->raw_length, 1, sizeof source->raw - source->raw_length, source->file);
    return !ferror(source->file) || error_set(error, "%s", g_strerror(errno));
}

/* uchardet names the encoding. Only the wide ones need converting: all others write digits and delimiters alike. */
static bool open_converter(Source *source, GError **error) {
    uchardet_t detector = uchardet_new();
    uchardet_handle_data(detector, source->raw, MIN(source->raw_length, TELLING_BYTES));
    uchardet_data_end(detector);
    g_autofree char *encoding = g_strdup(uchardet_get_charset(detector));
    uchardet_delete(detector);
    if (!g_str_has_prefix(encoding, "UTF-16") && !g_str_has_prefix(encoding, "UTF-32"))
        return true;
    GIConv converter = g_iconv_open("UTF-8", encoding);
    source->converter = converter == (GIConv)-1 ? NULL : converter;
    return source->converter || error_set(error, "this system cannot convert %s; save the file as UTF-8", encoding);
}

bool source_next(Source *source, GError **error) {
    if (!fill(source, error))
        return false;
    char *in = source->raw, *out = source->text = source->buffer;
    size_t left = source->raw_length, room = sizeof source->buffer - 1;
    if (!source->converter) {
        out = mempcpy(out, in, left);
        left = 0;
    } else if (g_iconv(source->converter, &in, &left, &out, &room) == (gsize)-1 && errno != EINVAL) {
        return error_set(error, "this is not valid UTF-16; save the file as UTF-8");
    }
    memmove(source->raw, in, left); /* the first half of a character */
    source->raw_length = left;
    source->length = (size_t)(out - source->text);
    *out = '\0';
    return true;
}

/* A log that was truncated under its writer, as logrotate's copytruncate does, begins with NUL bytes. */
static bool skip_hole(Source *source, GError **error) {
    enum { SHORTEST_HOLE = 8 };
    bool has_hole = source->length > SHORTEST_HOLE && !memcmp(source->text, (char[SHORTEST_HOLE]){0}, SHORTEST_HOLE);
    while (has_hole && source->length && !*source->text) {
        source->text++;
        if (!--source->length && !source_next(source, error))
            return false;
    }
    return true;
}

static bool check_is_text(const Source *source, GError **error) {
    static const char EVENT_FILE[] = "brain.Event:";
    size_t length = MIN(source->length, TELLING_BYTES);
    if (!memchr(source->text, '\0', length))
        return true;
    if (memmem(source->text, length, EVENT_FILE, strlen(EVENT_FILE)))
        return error_set(error,
                         "this is one of TensorBoard's event files; download the scalar from TensorBoard as CSV, "
                         "and check that with --unit");
    return error_set(error,
                     "it holds NUL bytes, so this is not a text file. If it is compressed, pipe it in (zcat FILE | "
                     "memcurve check -); if it is a workbook, or UTF-16 with no byte-order mark, save it as CSV "
                     "in UTF-8; if a crash has damaged it, pipe it through tr -d '\\0'");
}

Source *source_open(const char *path, GError **error) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!file) {
        error_set(error, "%s", g_strerror(errno));
        return NULL;
    }
    g_autoptr(Source) source = g_new0(Source, 1);
    source->file = file;
    if (!fill(source, error) || !open_converter(source, error) || !source_next(source, error))
        return NULL;
    if (!skip_hole(source, error) || !check_is_text(source, error))
        return NULL;
    if (g_str_has_prefix(source->text, BYTE_ORDER_MARK)) {
        source->text += strlen(BYTE_ORDER_MARK);
        source->length -= strlen(BYTE_ORDER_MARK);
    }
    return g_steal_pointer(&source);
}

void source_close(Source *source) {
    if (source->file != stdin)
        fclose(source->file);
    if (source->converter)
        g_iconv_close(source->converter);
    g_free(source);
}
