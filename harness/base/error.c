#include "base/error.h"

bool error_set(GError **error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (error && !*error)
        *error = g_error_new_valist(g_quark_from_static_string("memcurve"), 0, format, arguments);
    va_end(arguments);
    return false;
}

bool error_within(GError **error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *context = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_prefix_error(error, "%s: ", context);
    return false;
}
