#include "store/stacks.h"

#include <glib/gstdio.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"
#include "base/table.h"
#include "base/text.h"
#include "store/peaks.h"
#include "store/secrets.h"
#include "symbols/ownership.h"

/* An inlined call repeats its frame's number. An empty ownership means that the frame has yet to be named. */
static const char FRAMES_HEADER[] = "frame,module,offset,file,line,function,ownership,source";
enum { FRAME_ID, FRAME_MODULE, FRAME_OFFSET, FRAME_FILE, FRAME_LINE, FRAME_FUNCTION, FRAME_OWNERSHIP, FRAME_SOURCE };

enum { MAX_SOURCE_FILE_BYTES = 16 << 20, MAX_MASKED_BYTES = 8192, MAX_SOURCE_LETTERS = 400 };

static char *path_of(const char *folder, int rank, const char *part) {
    return g_strdup_printf("%s/stacks/rank-%d-%s.csv", folder, rank, part);
}

StackWriter *stack_writer_new(const char *folder, int rank) {
    StackWriter *writer = g_new(StackWriter, 1);
    *writer = (StackWriter){.frames = appender_new(path_of(folder, rank, "frames"), FRAMES_HEADER),
                            .stacks = appender_new(path_of(folder, rank, "stacks"), "stack,metric,frames,process"),
                            .bytes = appender_new(path_of(folder, rank, "bytes"), "stack,step,epoch,time_s,bytes"),
                            .frame_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return writer;
}

/* The text is stored with the run, so that a later edit cannot change what a report quotes. */
static char *users_line(const Frame *frame) {
    GStatBuf status;
    g_autofree char *text = NULL;
    if (frame->line <= 0 || ownership_of(frame) < OWNED_BY_PACKAGE || g_stat(frame->file, &status) != 0 ||
        !S_ISREG(status.st_mode) || status.st_size > MAX_SOURCE_FILE_BYTES ||
        !g_file_get_contents(frame->file, &text, NULL, NULL))
        return NULL;
    const char *line = text;
    for (int number = 1; line && number < frame->line; number++)
        line = (line = strchr(line, '\n')) ? line + 1 : NULL;
    return line ? g_strndup(line, MIN(strcspn(line, "\n"), MAX_MASKED_BYTES)) : NULL;
}

/* It is masked before it is cut, since half of a secret would not be known for one. */
static char *quotable(const char *line) {
    g_autofree char *masked = secrets_mask_code(line), *printable = text_printable(masked);
    g_strstrip(printable);
    return g_utf8_substring(printable, 0, MIN(g_utf8_strlen(printable, -1), MAX_SOURCE_LETTERS));
}

static void add_frame_row(GString *rows, int id, const Frame *frame, double ownership) {
    csv_add_number(rows, id);
    csv_add_text(rows, frame->module);
    csv_add_number(rows, *frame->module ? (double)frame->offset : NAN);
    csv_add_text(rows, frame->file);
    csv_add_number(rows, frame->line ? (double)frame->line : NAN);
    csv_add_text(rows, frame->function);
    csv_add_number(rows, ownership);
    g_autofree char *line = frame->source ? g_strdup(frame->source) : users_line(frame);
    g_autofree char *source = line ? quotable(line) : NULL;
    csv_add_text(rows, source);
    csv_end_row(rows);
}

int stack_writer_add(StackWriter *writer, const char *metric, const char *process, const Frame *frames, size_t count) {
    g_autoptr(GString) ids = g_string_new(NULL);
    for (const Frame *frame = frames; frame < frames + count; frame++) {
        char *key = g_strdup_printf("%p %p %p %d %" G_GUINT64_FORMAT, (void *)frame->module, (void *)frame->file,
                                    (void *)frame->function, frame->line, frame->offset);
        int id = GPOINTER_TO_INT(g_hash_table_lookup(writer->frame_ids, key));
        if (!id) {
            id = (int)g_hash_table_size(writer->frame_ids) + 1;
            add_frame_row(writer->frames->rows, id, frame, NAN);
        }
        g_hash_table_insert(writer->frame_ids, key, GINT_TO_POINTER(id));
        g_string_append_printf(ids, "%s%d", ids->len ? " " : "", id);
    }
    GString *rows = writer->stacks->rows;
    csv_add_number(rows, ++writer->stack_count);
    csv_add_text(rows, metric);
    csv_add_text(rows, ids->str);
    csv_add_text(rows, process);
    csv_end_row(rows);
    return writer->stack_count;
}

void stack_writer_note(StackWriter *writer, int stack, const double at[AXIS_COUNT], double bytes) {
    GString *rows = writer->bytes->rows;
    csv_add_number(rows, stack);
    for (Axis axis = 0; axis < AXIS_COUNT; axis++)
        csv_add_number(rows, at[axis]);
    csv_add_number(rows, bytes);
    csv_end_row(rows);
}

/* In this order, so that after a kill no row refers to one that is missing. */
void stack_writer_flush(StackWriter *writer) {
    appender_flush(writer->frames);
    appender_flush(writer->stacks);
    appender_flush(writer->bytes);
}

void stack_writer_free(StackWriter *writer) {
    appender_free(writer->frames);
    appender_free(writer->stacks);
    appender_free(writer->bytes);
    g_hash_table_unref(writer->frame_ids);
    g_free(writer);
}

typedef struct {
    int id;
    Frame frame;
    Ownership ownership;
} NamedFrame;

typedef struct {
    Symbols *symbols;
    GArray *frames;                       /* NamedFrame */
    GHashTable *first;                    /* a frame's number to its place in `frames`, plus 1 */
    GHashTable *known;                    /* the stacks of all ranks */
    GHashTable *stacks, *metrics, *sites; /* a stack's number to its Stack, its metric and its SiteCurve */
    GHashTable *processes;                /* and to its process's name */
    RankCurves *rank;
} Reader;

static bool is_data(const Row *row) {
    return !row->unterminated && g_ascii_isdigit(row->cells[0][0]);
}

static int whole_number(const Row *row, int column) {
    return (int)strtol(row_cell(row, column), NULL, 10);
}

static const char *interned(const Row *row, int column) {
    g_autofree char *printable = text_printable(row_cell(row, column));
    return g_intern_string(printable);
}

/* An older folder's may not be masked yet. A first quote is the one that keeps a spreadsheet from running the cell. */
static const char *stored_source(const Row *row) {
    const char *cell = row_cell(row, FRAME_SOURCE);
    g_autofree char *source = *cell ? quotable(cell + (cell[0] == '\'' && cell[1] && strchr("=+-@", cell[1]))) : NULL;
    return g_intern_string(source);
}

static bool read_frame(void *context, const Row *row, GError **error) {
    Reader *reader = context;
    if (!is_data(row))
        return true;
    int id = whole_number(row, FRAME_ID);
    Frame stored = {interned(row, FRAME_MODULE),   g_ascii_strtoull(row_cell(row, FRAME_OFFSET), NULL, 10),
                    interned(row, FRAME_FILE),     interned(row, FRAME_FUNCTION),
                    whole_number(row, FRAME_LINE), stored_source(row)};
    bool is_named = *row_cell(row, FRAME_OWNERSHIP);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(Frame));
    if (is_named || !*stored.module)
        g_array_append_val(frames, stored);
    else
        symbols_resolve(reader->symbols, stored.module, stored.offset, frames);
    if (!g_hash_table_contains(reader->first, GINT_TO_POINTER(id)))
        g_hash_table_insert(reader->first, GINT_TO_POINTER(id), GUINT_TO_POINTER(reader->frames->len + 1));
    for (guint i = 0; i < frames->len; i++) {
        NamedFrame named = {.id = id, .frame = g_array_index(frames, Frame, i)};
        named.ownership = is_named ? (Ownership)whole_number(row, FRAME_OWNERSHIP) : ownership_of(&named.frame);
        g_array_append_val(reader->frames, named);
    }
    return true;
}

/* A block is reported to the agent through memcurve.h, or from a callback of ours that CUPTI calls. Those frames took
 * no part in allocating it. */
static void drop_observer(GArray *owned) {
    const OwnedFrame *frames = (const OwnedFrame *)owned->data;
    guint count = 0;
    bool in_callback = false;
    for (; count + 1 < owned->len; count++) {
        const Frame *frame = &frames[count].frame;
        bool is_ours = strstr(frame->module, "/libmemcurve-cupti.so") != NULL;
        in_callback |= is_ours;
        if (!is_ours && !g_str_has_suffix(frame->file, "/memcurve.h") &&
            !(in_callback && strstr(frame->module, "/libcupti")))
            break;
    }
    g_array_remove_range(owned, 0, count);
}

static bool read_stack(void *context, const Row *row, GError **error) {
    Reader *reader = context;
    if (!is_data(row))
        return true;
    const NamedFrame *frames = (const NamedFrame *)reader->frames->data;
    g_autoptr(GArray) owned = g_array_new(FALSE, FALSE, sizeof(OwnedFrame));
    g_auto(GStrv) ids = g_strsplit(row_cell(row, 2), " ", -1);
    for (char **text = ids; *text; text++) {
        int id = (int)strtol(*text, NULL, 10);
        guint first = GPOINTER_TO_UINT(g_hash_table_lookup(reader->first, GINT_TO_POINTER(id)));
        for (guint i = first - 1; first && i < reader->frames->len && frames[i].id == id; i++)
            g_array_append_vals(owned, &(OwnedFrame){frames[i].frame, frames[i].ownership}, 1);
    }
    drop_observer(owned);
    gpointer number = GINT_TO_POINTER(whole_number(row, 0));
    g_hash_table_insert(reader->stacks, number,
                        stack_set_add(reader->known, (const OwnedFrame *)owned->data, owned->len));
    g_hash_table_insert(reader->metrics, number, (gpointer)interned(row, 1));
    g_hash_table_insert(reader->processes, number, *row_cell(row, 3) ? (gpointer)interned(row, 3) : NULL);
    return true;
}

/* It is made with its first reading, so that a stack which only peaks use takes no part in growth. */
static SiteCurve *site_of(Reader *reader, int id) {
    gpointer number = GINT_TO_POINTER(id);
    SiteCurve *site = g_hash_table_lookup(reader->sites, number);
    Stack *stack = site ? NULL : g_hash_table_lookup(reader->stacks, number);
    if (stack) {
        site = rank_curves_add_site(reader->rank, g_hash_table_lookup(reader->metrics, number), stack);
        site->process = g_hash_table_lookup(reader->processes, number);
        g_hash_table_insert(reader->sites, number, site);
    }
    return site;
}

static bool read_bytes(void *context, const Row *row, GError **error) {
    Reader *reader = context;
    SiteCurve *site = is_data(row) ? site_of(reader, whole_number(row, 0)) : NULL;
    if (!site)
        return true;
    SiteReading reading;
    for (int column = 1; column <= AXIS_COUNT + 1; column++)
        if (!quantity_number(row_cell(row, column), column <= AXIS_COUNT ? &reading.at[column - 1] : &reading.bytes))
            return error_set(error, "'%.40s' is no number", row_cell(row, column)) ||
                   row_blame(row, column, NULL, error);
    g_array_append_val(site->readings, reading);
    return true;
}

static bool read_part(const char *folder, int rank, const char *part, RowReader *read_row, Reader *reader,
                      GError **error) {
    g_autofree char *path = path_of(folder, rank, part);
    return !g_file_test(path, G_FILE_TEST_EXISTS) || table_read_file(path, ',', read_row, reader, error);
}

bool stacks_read(const char *folder, RankCurves *rank, Symbols *symbols, GHashTable *known, GError **error) {
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(NamedFrame));
    g_autoptr(GHashTable) first = g_hash_table_new(NULL, NULL), sites = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) stacks = g_hash_table_new(NULL, NULL), metrics = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
    g_autofree char *peaks = path_of(folder, rank->rank, "peaks");
    Reader reader = {symbols, frames, first, known, stacks, metrics, sites, processes, rank};
    return read_part(folder, rank->rank, "frames", read_frame, &reader, error) &&
           read_part(folder, rank->rank, "stacks", read_stack, &reader, error) &&
           read_part(folder, rank->rank, "bytes", read_bytes, &reader, error) &&
           peaks_read(peaks, stacks, rank->peaks, error);
}

bool stacks_symbolise(const char *folder, int rank, Symbols *symbols, GError **error) {
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(NamedFrame));
    g_autoptr(GHashTable) first = g_hash_table_new(NULL, NULL);
    if (!read_part(folder, rank, "frames", read_frame, &(Reader){.symbols = symbols, .frames = frames, .first = first},
                   error))
        return false;
    g_autoptr(GString) rows = g_string_append_c(g_string_new(FRAMES_HEADER), '\n');
    for (guint i = 0; i < frames->len; i++) {
        const NamedFrame *named = &g_array_index(frames, NamedFrame, i);
        add_frame_row(rows, named->id, &named->frame, named->ownership);
    }
    g_autofree char *path = path_of(folder, rank, "frames");
    return !frames->len || writer_replace(path, rows->str, error);
}
