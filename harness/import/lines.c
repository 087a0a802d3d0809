/* A file as lines of text, whether they end in LF, CRLF or, as a progress bar's do, in CR. */
#include <string.h>

#include "import/log_parts.h"
#include "import/pattern.h"

typedef struct {
    LineReader *reader;
    void *context;
    GString *text;
    size_t number;
} Lines;

char *lines_plain(const char *text) {
    g_autofree char *spaced = pattern_replace("\xC2\xA0", text, " ");
    return pattern_replace("\\e\\[[\\d;?]{0,32}[A-Za-z]|" BYTE_ORDER_MARK, spaced, "");
}

static bool hand_over(Lines *lines, bool unterminated, GError **error) {
    g_autofree char *plain = strpbrk(lines->text->str, "\033\xC2\xEF") ? lines_plain(lines->text->str) : NULL;
    char *text = plain ? plain : lines->text->str;
    Line line = {text, strlen(g_strchomp(text)), lines->number, unterminated};
    bool read = !line.length || lines->reader(lines->context, &line, error);
    g_string_truncate(lines->text, 0);
    return read;
}

bool lines_read(Source *source, size_t max_bytes, LineReader *reader, void *context, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    Lines lines = {reader, context, text, 1};
    char previous_end = 0;
    while (source->length) {
        for (const char *at = source->text, *end = at + source->length; at < end; at++) {
            size_t length = strcspn(at, "\r\n");
            if (text->len + length > max_bytes)
                return error_set(error, "line %zu has more than %zu bytes", lines.number, max_bytes);
            g_string_append_len(text, at, (gssize)length);
            at += length;
            bool ends_crlf = *at == '\n' && previous_end == '\r' && !text->len;
            /* A NUL is the chunk's end, or what a crash has left in the file. */
            if (*at && !ends_crlf && !hand_over(&lines, false, error))
                return false;
            lines.number += *at && !ends_crlf;
            previous_end = (char)(*at ? *at : previous_end);
        }
        if (!source_next(source, error))
            return false;
    }
    return hand_over(&lines, true, error);
}
