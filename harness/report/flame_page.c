/* The page's flame graphs. They are nested blocks and no SVG, so that their text keeps its size on a narrow screen. */
#include <math.h>
#include <string.h>

#include "report/exhibits.h"
#include "report/flame.h"
#include "report/markup.h"
#include "report/wording.h"

enum { SECTION_ROOM = 160 * 1000, GRAPH_ROOM = 40 * 1000, MAX_LISTED_OWNERS = 6 };
/* A library's frame with this share of the box above it only passes the call on. */
static const double PASSED_ON = 0.95;

static const char *without_folders(const char *path) {
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* Most boxes cut their label short, so it begins with what tells them apart. */
static char *label_of(const Flame *box) {
    if (!box->frame)
        return g_strdup_printf("%s: %s", box->name, quantity_bytes(box->bytes).text);
    const Frame *frame = &box->frame->frame;
    if (!box->is_own || !frame->line)
        return NULL;
    return g_strdup_printf("%s:%d %s", without_folders(frame->file), frame->line,
                           frame->source ? frame->source : frame->function);
}

typedef struct {
    GString *out;
    double peak_bytes, least_bytes;
} Graph;

static void add_box(const Graph *graph, const Flame *box, double above_bytes);

/* Draws what is under `box` into `above`, which is that box or else the nearest above it that is drawn. */
static void add_children(const Graph *graph, const Flame *box, const Flame *above) {
    for (const Flame *child = box->children; child; child = child->next) {
        if (child->bytes < graph->least_bytes)
            continue;
        if (!child->frame || child->is_own || box->is_own || child->bytes < PASSED_ON * above->bytes)
            add_box(graph, child, above->bytes);
        else
            add_children(graph, child, above);
    }
}

static void add_box(const Graph *graph, const Flame *box, double above_bytes) {
    g_autofree char *label = label_of(box), *text = flame_text(box);
    /* Rounded down, or the last box of a full row would be pushed into the next. */
    markup_add(graph->out, "<div style=\"width:%.2f%%\"", floor(1e4 * box->bytes / above_bytes) / 100);
    if (!box->frame && box->purpose)
        markup_add(graph->out, " class=\"%s\"", purpose_name(box->purpose));
    markup_add(graph->out, "><p title=\"%s, %.1f%%: %s\"", quantity_bytes(box->bytes).text,
               100 * box->bytes / graph->peak_bytes, text);
    g_string_append(graph->out, box->frame && !box->is_own ? " class=\"library\">" : ">");
    markup_add(graph->out, "%s</p>", label ? label : text);
    add_children(graph, box, box);
    g_string_append(graph->out, "</div>");
}

static void write_graph(GString *out, const Flame *root, double least_bytes) {
    add_box(&(Graph){out, root->bytes, least_bytes}, root, root->bytes);
}

static void add_owner(GString *out, const PeakOwner *owner) {
    const char *source = stack_site_frame(owner->stacks[0].stack)->frame.source, *role = purpose_name(owner->purpose);
    markup_add(out, "<tr><td>%s</td><td class=\"role %s\">%s</td><td>%s", quantity_bytes(owner->bytes).text, role, role,
               wording_place(owner->site));
    if (owner->process)
        markup_add(out, " in %s", owner->process);
    if (source)
        markup_add(out, " <code>%s</code>", source);
    g_string_append(out, "</td></tr>\n");
}

static void add_exhibit(GString *out, const Exhibit *exhibit, bool is_emulated, size_t room) {
    const Peak *peak = exhibit->peak;
    g_autofree char *name = exhibit_name(exhibit, is_emulated);
    g_autoptr(Flame) root = flame_of(peak, "the peak");
    markup_add(out, "<details class=\"peak\"%s><summary><strong>%s</strong> %s", exhibit->is_main ? " open" : "",
               quantity_bytes(peak->bytes).text, name);
    if (peak->at[AXIS_STEP] >= 1)
        markup_add(out, ", at step %s", wording_whole(floor(peak->at[AXIS_STEP])).text);
    g_string_append(out, "</summary><div class=\"flame\">");
    flame_write(out, root, write_graph, room);
    g_string_append(out, "</div><p class=\"note chosen\"></p><table class=\"sites\">");
    for (int i = 0; i < MIN(peak->owner_count, MAX_LISTED_OWNERS); i++)
        add_owner(out, &peak->owners[i]);
    g_string_append(out, "</table></details>\n");
}

void flame_add_section(GString *out, const Results *results) {
    int left_out = 0;
    g_autoptr(GArray) exhibits = exhibits_of(results, &left_out);
    if (!exhibits->len)
        return;
    g_string_append(out, "<h2>What the peaks hold</h2><p class=\"note\">A box is as wide as its share of the peak, and "
                         "what it calls lies below it. Click a box to widen it, and the top one to go back.</p>\n");
    for (guint i = 0; i < exhibits->len; i++)
        add_exhibit(out, &g_array_index(exhibits, Exhibit, i), results->emulated,
                    MIN(GRAPH_ROOM, SECTION_ROOM / exhibits->len));
    if (left_out)
        markup_add(out, "<p class=\"note\">And %d more, in peaks.csv.</p>", left_out);
}
