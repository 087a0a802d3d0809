/* Two checkouts lie in different folders, and an edit moves the lines below it. So a line is known by its file's name,
 * its function and its text, and then by ever less of those. */
#include "compare/changes.h"

#include <math.h>
#include <string.h>

/* A line that was both moved and edited is known only by holding about as much, to within this share. */
static const double ALIKE = 0.25;

typedef struct {
    Portion first;
    const char *file, *place; /* without folders; the second with the line's number */
    double amount, by_purpose[PURPOSE_COUNT];
    bool is_taken;
} OwnLine;

typedef enum { BY_TEXT, BY_TEXT_IN_ANY_FILE, BY_PLACE, BY_SIZE, BY_COUNT } Likeness;

static OwnLine own_line_of(const Portion *portion) {
    const char *site = portion->holder ? portion->holder : portion->site;
    const char *place = !portion->holder && !strstr(site, " (") && strrchr(site, '/') ? strrchr(site, '/') + 1 : site;
    /* Native code with no line is "FUNCTION (MODULE+OFFSET)", and each build has other offsets. */
    const char *end = portion->holder ? NULL : strstr(place, "+0x") ? strstr(place, "+0x") : strrchr(place, ':');
    g_autofree char *file = end ? g_strndup(place, (size_t)(end - place)) : g_strdup(place);
    return (OwnLine){*portion, g_intern_string(file), .place = g_intern_string(end && *end == '+' ? file : place)};
}

static bool are_alike(const OwnLine *a, const OwnLine *b, Likeness likeness) {
    bool has_same_text = a->first.fingerprint && a->first.fingerprint == b->first.fingerprint;
    if (a->first.holder || b->first.holder)
        return a->first.holder == b->first.holder;
    if (g_strcmp0(a->first.function, b->first.function) != 0)
        return false;
    return likeness == BY_TEXT               ? has_same_text && a->file == b->file
           : likeness == BY_TEXT_IN_ANY_FILE ? has_same_text
           : likeness == BY_PLACE            ? a->place == b->place
                                             : a->file == b->file && fabs(a->amount - b->amount) <= ALIKE * a->amount;
}

/* The portions of one line are summed, and so are lines that cannot be told apart. */
static GArray *own_lines_of(const Figure *figure, double scale) {
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(OwnLine));
    const Portion *portion = NULL;
    for (guint i = 0; (portion = portion_at(figure, i)); i++) {
        OwnLine own = own_line_of(portion);
        guint at = 0;
        while (at < lines->len &&
               !are_alike(&g_array_index(lines, OwnLine, at), &own, portion->fingerprint ? BY_TEXT : BY_PLACE))
            at++;
        if (at == lines->len)
            g_array_append_val(lines, own);
        g_array_index(lines, OwnLine, at).amount += scale * portion->amount;
        g_array_index(lines, OwnLine, at).by_purpose[portion->purpose] += scale * portion->amount;
    }
    return lines;
}

/* Either may be NULL. */
static void add_change(GArray *changes, const OwnLine *base, const OwnLine *new) {
    static const OwnLine NONE;
    Change change = {.owner = (new ? new : base)->first};
    base = base ? base : &NONE;
    new = new ? new : &NONE;
    change.base = base->amount;
    change.value = new->amount;
    double most = 0;
    for (Purpose purpose = 0; purpose < PURPOSE_COUNT; purpose++) {
        double gain = copysign(1, change_gain(&change)) * (new->by_purpose[purpose] - base->by_purpose[purpose]);
        change.owner.purpose = gain > most ? purpose : change.owner.purpose;
        most = fmax(most, gain);
    }
    g_array_append_val(changes, change);
}

static int holders_and_gains_first(gconstpointer a, gconstpointer b) {
    const Change *first = a, *second = b;
    int order = !first->owner.holder - !second->owner.holder;
    return order ? order : (change_gain(first) < change_gain(second)) - (change_gain(first) > change_gain(second));
}

GArray *changes_between(const Figure *base, const Figure *new, double scale) {
    g_autoptr(GArray) earlier = own_lines_of(base, 1), later = own_lines_of(new, scale);
    OwnLine *before = (OwnLine *)earlier->data, *after = (OwnLine *)later->data;
    GArray *changes = g_array_new(FALSE, FALSE, sizeof(Change));
    for (Likeness likeness = 0; likeness < BY_COUNT; likeness++) {
        for (guint i = 0; i < later->len; i++) {
            for (guint j = 0; j < earlier->len && !after[i].is_taken; j++) {
                if (before[j].is_taken || !are_alike(&before[j], &after[i], likeness))
                    continue;
                before[j].is_taken = after[i].is_taken = true;
                add_change(changes, &before[j], &after[i]);
            }
        }
    }
    for (guint i = 0; i < later->len; i++)
        if (!after[i].is_taken)
            add_change(changes, NULL, &after[i]);
    for (guint i = 0; i < earlier->len; i++)
        if (!before[i].is_taken)
            add_change(changes, &before[i], NULL);
    g_array_sort(changes, holders_and_gains_first);
    return changes;
}
