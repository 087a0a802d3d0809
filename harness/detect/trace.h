/* The record of the rules that were tried, for --explain. A trace is a GString, or NULL where none is wanted. */
#ifndef MEMCURVE_TRACE_H
#define MEMCURVE_TRACE_H

#include <glib.h>

#include "base/quantity.h"

/* Adds one line. The arguments are not evaluated without a trace. */
#define TRACE(trace, ...) ((trace) ? trace_line(trace, __VA_ARGS__) : (void)0)

void trace_line(GString *trace, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Adds all lines of `details`, indented. */
void trace_nest(GString *trace, const GString *details);

static inline const char *yes_no(bool holds) {
    return holds ? "yes" : "no";
}

#endif
