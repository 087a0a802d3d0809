#include "model/stretch.h"

#include <math.h>

double stretch_length(const Stretch *stretch) {
    double seconds = stretch->to[AXIS_TIME] - stretch->from[AXIS_TIME];
    return isnan(seconds) ? stretch->to[stretch->axis] - stretch->from[stretch->axis] : seconds;
}

void stretch_name(Stretch *stretch) {
    static const char *const NAMES[STRETCH_KINDS] = {"start-up", "steps", "loop", "after the last step", "work"};
    g_autoptr(GString) name = g_string_new(NAMES[stretch->kind]);
    if (stretch->loop > 0)
        g_string_append_printf(name, " %d", stretch->loop);
    if (stretch->program)
        g_string_append_printf(name, " of program %d", stretch->program);
    stretch->name = g_intern_string(name->str);
}
