/* The frame of a chart: its title, its axes, its legend, and the plot in between. */
#ifndef MEMCURVE_AXES_H
#define MEMCURVE_AXES_H

#include "ledger/ledger.h"

typedef struct {
    GString *out;
    double left, right, bottom, top; /* the values at the plot's edges */
    bool is_bytes;
    Axis axis;
    GString *legend;
    int legend_x, legend_rows;
    size_t start; /* of the chart in `out` */
} Axes;

enum { AXES_NARROWEST_SHADE = 200 }; /* of the plot's width, one in so many */

typedef enum { KEY_LINE, KEY_FIT, KEY_LIMIT, KEY_AREA } KeyKind;

/* Opens the plot. The first seven fields have to be set. */
void axes_begin(Axes *axes);
/* Adds "x,y " in the plot's own coordinates. */
void axes_point(const Axes *axes, double x, double y);
/* A straight line; `classes` are from chart.css. */
void axes_line(const Axes *axes, const char *classes, double x1, double y1, double x2, double y2);
/* A tint from the lows to the highs, if they are apart. */
void axes_range(const Axes *axes, const char *colour, const Sketch *sketch);
/* The line of the means in that tint. Every curve is drawn through this, so that none loses a spike. */
void axes_curve(const Axes *axes, const char *colour, const char *label, const Sketch *sketch);
void axes_shade(const Axes *axes, const char *colour, const char *name, double from, double to);
void axes_key(Axes *axes, KeyKind kind, const char *colour, const char *label);
/* With `standalone` the result is a file of its own, with its style in it. */
void axes_end(Axes *axes, const char *title, bool standalone);

#endif
