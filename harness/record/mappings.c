#include "record/mappings.h"

#include <string.h>

#include "probe/proc.h"
#include "record/targets.h"

/* glibc gives each further arena so much address space, at a multiple of that, and opens it from the start on. */
static const guint64 ARENA_BYTES = 64 << 20;

enum { KINDS = 3 };
static const Role ROLES[KINDS] = {ROLE_RESIDENT, ROLE_SHARED, ROLE_FILE};

struct Mappings {
    GHashTable *bytes[KINDS]; /* resident, by the mapping's name; NULL before the first listing */
};

Mappings *mappings_new(void) {
    return g_new0(Mappings, 1);
}

void mappings_free(Mappings *mappings) {
    for (int kind = 0; kind < KINDS; kind++)
        g_clear_pointer(&mappings->bytes[kind], g_hash_table_unref);
    g_free(mappings);
}

static void add(GHashTable *bytes, const char *name, int64_t more) {
    if (more > 0)
        g_hash_table_insert(bytes, g_strdup(name),
                            GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(bytes, name)) + (gsize)more));
}

static void add_mapping(void *context, const ProcRegion *region) {
    Mappings *mappings = context;
    bool is_arena = !*region->name && region->start % ARENA_BYTES == 0 && region->end - region->start <= ARENA_BYTES;
    bool is_heap = is_arena || strcmp(region->name, "[heap]") == 0;
    add(mappings->bytes[0],
        is_heap                ? MAPPING_HEAP
        : *region->name == '/' ? region->name
                               : MAPPING_ANONYMOUS,
        region->resident.anon);
    if (!g_str_has_prefix(region->name, "/memfd:memcurve-"))
        add(mappings->bytes[1], *region->name == '/' ? region->name : MAPPING_ANONYMOUS, region->resident.shared);
    add(mappings->bytes[2], region->name, region->resident.file);
}

char *mappings_update(Mappings *mappings, pid_t pid, Role *role) {
    Mappings *before = g_memdup2(mappings, sizeof *mappings);
    for (int kind = 0; kind < KINDS; kind++)
        mappings->bytes[kind] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    proc_regions(pid, "Rss:", add_mapping, mappings);
    char *best = NULL;
    double most = 0;
    for (int kind = 0; kind < KINDS && before->bytes[kind]; kind++) {
        g_autoptr(GArray) gains = g_array_new(FALSE, FALSE, sizeof(Target));
        GHashTableIter each;
        g_hash_table_iter_init(&each, mappings->bytes[kind]);
        for (gpointer name, bytes; g_hash_table_iter_next(&each, &name, &bytes);) {
            gsize had = GPOINTER_TO_SIZE(g_hash_table_lookup(before->bytes[kind], name));
            if (GPOINTER_TO_SIZE(bytes) > had)
                g_array_append_vals(gains, &(Target){name, (double)(GPOINTER_TO_SIZE(bytes) - had)}, 1);
        }
        double gained = 0;
        g_autofree char *name = targets_describe(gains, &gained);
        if (gained > most) {
            most = gained;
            *role = ROLES[kind];
            g_free(best);
            best = g_steal_pointer(&name);
        }
    }
    mappings_free(before);
    return best;
}
