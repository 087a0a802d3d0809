#include "report/axes.h"

#include <math.h>

#include "report/assets.h"
#include "report/markup.h"

enum { WIDTH = 600, LEFT = 84, TOP = 34, PLOT_WIDTH = 496, PLOT_HEIGHT = 190, LEGEND_TOP = 262, LEGEND_ROW = 18 };
enum { FULL = 10000, MAX_TITLE = 68, MAX_LABEL = 44 };

typedef struct {
    double unit, step;
    int decimals;
    const char *name;
} Scale;

/* Round steps of a binary unit. assets/page.js does the same after a zoom. */
static Scale scale_of(double low, double high, bool is_bytes, int marks) {
    static const char *const NAMES[] = {" B", " KiB", " MiB", " GiB", " TiB"};
    int power = 0;
    while (is_bytes && power + 1 < (int)G_N_ELEMENTS(NAMES) && MAX(fabs(low), fabs(high)) >= 2 * pow(1024, power + 1))
        power++;
    double unit = pow(1024, power), rough = (high - low) / unit / marks, decade = pow(10, floor(log10(rough)));
    double step = decade * (rough <= decade ? 1 : rough <= 2 * decade ? 2 : rough <= 5 * decade ? 5 : 10);
    return (Scale){unit, step * unit, (int)CLAMP(-floor(log10(step)), 0, 9), is_bytes ? NAMES[power] : ""};
}

static void add_ticks(const Axes *axes, bool upward) {
    double low = upward ? axes->bottom : axes->left, high = upward ? axes->top : axes->right;
    Scale scale = scale_of(low, high, upward && axes->is_bytes, upward ? 5 : 7);
    for (int i = 0; i < 12; i++) {
        double value = (ceil(low / scale.step) + i) * scale.step + 0.0, share = (value - low) / (high - low);
        double x = LEFT + share * PLOT_WIDTH, y = TOP + (1 - share) * PLOT_HEIGHT;
        if (!(value <= high))
            return;
        if (upward)
            g_string_append_printf(
                axes->out,
                "<line x1=\"%d\" x2=\"%d\" y1=\"%.1f\" y2=\"%.1f\"/><text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">",
                LEFT, LEFT + PLOT_WIDTH, y, y, LEFT - 6, y + 4);
        else
            g_string_append_printf(
                axes->out,
                "<line x1=\"%.1f\" x2=\"%.1f\" y1=\"%d\" y2=\"%d\"/><text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">",
                x, x, TOP, TOP + PLOT_HEIGHT, x, TOP + PLOT_HEIGHT + 15);
        g_string_append_printf(axes->out, "%.*f%s</text>", scale.decimals, value / scale.unit, scale.name);
    }
}

void axes_begin(Axes *axes) {
    axes->start = axes->out->len;
    axes->legend = g_string_new(NULL);
    axes->legend_x = LEFT;
    g_string_append(axes->out, "<g class=\"axes\">");
    add_ticks(axes, false);
    add_ticks(axes, true);
    g_string_append_printf(axes->out,
                           "</g><svg class=\"plot\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
                           "preserveAspectRatio=\"none\">",
                           LEFT, TOP, PLOT_WIDTH, PLOT_HEIGHT, FULL, FULL);
}

/* What lies far outside the plot is brought nearer, where it is cut off all the same. */
static long coordinate(double share) {
    return lround(fmax(fmin(share, 1000), -1000) * FULL);
}

static long across(const Axes *axes, double x) {
    return coordinate((x - axes->left) / (axes->right - axes->left));
}

void axes_point(const Axes *axes, double x, double y) {
    g_string_append_printf(axes->out, "%ld,%ld ", across(axes, x),
                           coordinate((axes->top - y) / (axes->top - axes->bottom)));
}

void axes_line(const Axes *axes, const char *classes, double x1, double y1, double x2, double y2) {
    g_string_append_printf(axes->out, "<polyline class=\"%s\" points=\"", classes);
    axes_point(axes, x1, y1);
    axes_point(axes, x2, y2);
    g_string_append(axes->out, "\"/>");
}

/* Out along the top, and back along the bottom. */
void axes_range(const Axes *axes, const char *colour, const Sketch *sketch) {
    const SketchPoint *points = sketch->points;
    int count = sketch->count;
    bool has_width = false;
    for (int i = 0; i < count; i++)
        has_width |= points[i].high - points[i].low > (axes->top - axes->bottom) / 200;
    if (!has_width)
        return;
    g_string_append_printf(axes->out, "<polygon class=\"range %s\" points=\"", colour);
    for (int i = 0; i < 2 * count; i++) {
        const SketchPoint *point = &points[i < count ? i : 2 * count - 1 - i];
        axes_point(axes, point->x, i < count ? point->high : point->low);
    }
    g_string_append(axes->out, "\"/>");
}

void axes_curve(const Axes *axes, const char *colour, const char *label, const Sketch *sketch) {
    g_string_append(axes->out, "<g>");
    axes_range(axes, colour, sketch);
    markup_add(axes->out, "<polyline class=\"%s\" data-label=\"%s\" points=\"", colour, label);
    for (int i = 0; i < sketch->count; i++)
        axes_point(axes, sketch->points[i].x, sketch->points[i].mean);
    g_string_append(axes->out, "\"/></g>");
}

void axes_shade(const Axes *axes, const char *colour, const char *name, double from, double to) {
    markup_add(axes->out, "<rect class=\"shade %s\" data-phase=\"%s\" x=\"%ld\" width=\"%ld\" y=\"%d\" height=\"%d\"/>",
               colour, name, across(axes, from),
               MAX(across(axes, to) - across(axes, from), FULL / AXES_NARROWEST_SHADE), -1000 * FULL, 2000 * FULL);
}

static char *shortened(const char *text, long most) {
    g_autofree char *start = g_utf8_substring(text, 0, MIN(g_utf8_strlen(text, -1), most));
    return g_strconcat(start, g_utf8_strlen(text, -1) > most ? "..." : "", NULL);
}

void axes_key(Axes *axes, KeyKind kind, const char *colour, const char *label) {
    g_autofree char *text = shortened(label, MAX_LABEL);
    int width = 38 + (int)(6.6 * (double)g_utf8_strlen(text, -1));
    if (axes->legend_x + width > WIDTH + 8) {
        axes->legend_x = LEFT;
        axes->legend_rows++;
    }
    int x = axes->legend_x, y = LEGEND_TOP + LEGEND_ROW * axes->legend_rows;
    if (kind == KEY_AREA)
        markup_add(axes->legend, "<rect class=\"swatch %s\" x=\"%d\" y=\"%d\" width=\"20\" height=\"10\"/>", colour, x,
                   y - 9);
    else
        markup_add(axes->legend, "<polyline class=\"%s %s\" points=\"%d,%d %d,%d\"/>",
                   kind == KEY_FIT     ? "fit"
                   : kind == KEY_LIMIT ? "limit"
                                       : "",
                   colour, x, y - 4, x + 20, y - 4);
    markup_add(axes->legend, "<text x=\"%d\" y=\"%d\">%s</text>", x + 25, y, text);
    axes->legend_x += width;
}

void axes_end(Axes *axes, const char *title, bool standalone) {
    const char *unit = axes->axis == AXIS_TIME ? "second" : axes->axis == AXIS_STEP ? "step" : "epoch";
    int height = LEGEND_TOP + LEGEND_ROW * MAX(axes->legend_rows, 1) + 12;
    g_autofree char *heading = shortened(title, MAX_TITLE);
    g_autoptr(GString) head =
        g_string_new(standalone ? "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"750\"" : "<svg");
    markup_add(head,
               " class=\"chart\" role=\"img\" aria-label=\"%s\" viewBox=\"0 0 %d %d\" data-unit=\"%s\" "
               "data-bounds=\"%.12g %.12g %.12g %.12g\"",
               title, WIDTH, height, unit, axes->left, axes->right, axes->bottom, axes->top);
    g_string_append(head, axes->is_bytes ? " data-bytes=\"\">" : ">");
    if (standalone)
        g_string_append_printf(head, "<style>%s</style>", ASSET_chart_css);
    markup_add(head,
               "<rect class=\"paper\" width=\"%d\" height=\"%d\"/><text class=\"title\" x=\"14\" y=\"22\">%s</text>",
               WIDTH, height, heading);
    g_string_insert(axes->out, (gssize)axes->start, head->str);
    g_string_append_printf(axes->out, "</svg><text x=\"14\" y=\"%d\">%s</text>%s</svg>\n", TOP + PLOT_HEIGHT + 19, unit,
                           axes->legend->str);
    g_string_free(axes->legend, TRUE);
}
