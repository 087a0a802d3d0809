#ifndef MEMCURVE_MARKUP_H
#define MEMCURVE_MARKUP_H

#include <glib.h>

/* printf for XML and HTML: the format is markup, and every argument is escaped. */
G_GNUC_PRINTF(2, 3) static inline void markup_add(GString *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    g_string_append(out, text);
}

#endif
