#include "detect/trace.h"

void trace_line(GString *trace, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(trace, format, arguments);
    va_end(arguments);
    g_string_append_c(trace, '\n');
}

void trace_nest(GString *trace, const GString *details) {
    for (size_t i = 0; trace && details && i < details->len; i++) {
        if (i == 0 || details->str[i - 1] == '\n')
            g_string_append(trace, "  ");
        g_string_append_c(trace, details->str[i]);
    }
}
