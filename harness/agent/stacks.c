/* Gives the calling thread's stack a site. Its native part and its Python part are each stored once, since many lines
 * share the one and many calls the other. Native names are looked up later, outside the job. */
#include "stacks.h"

#include <string.h>

enum { MAX_FILE_BYTES = 768, MAX_FUNCTION_BYTES = 256, ALIGNMENT = 8, KEPT_FOR_WANTED_PARTS = 4 };

/* What the index has entries for. */
enum { KIND_NAMES = 1, KIND_NATIVE, KIND_PYTHON, KIND_SITE };

static const char IMPORTER[] = "<frozen importlib._bootstrap";

/* Guarded by `unwind_lock`. */
static struct {
    uintptr_t native[CHANNEL_NATIVE_FRAMES];
    RawPythonFrame raw[CHANNEL_PYTHON_FRAMES];
    PythonFrame python[CHANNEL_PYTHON_FRAMES];
    SiteRecord site;
    bool is_wanted, is_importing;
} taken;

/* The entry with this hash, or the free one where it belongs. The index is never more than half full. */
static IndexEntry *look_up(uint64_t hash) {
    IndexEntry *index = agent->memory->index;
    uint64_t check = hash >> INDEX_VALUE_BITS;
    size_t at = check % INDEX_ENTRIES;
    for (int probes = 0; probes < INDEX_ENTRIES && index[at].value && index[at].check != check; probes++)
        at = (at + 1) % INDEX_ENTRIES;
    return &index[at];
}

static bool fits(uint64_t used, uint64_t room) {
    if (used < (taken.is_wanted ? room : room - room / KEPT_FOR_WANTED_PARTS))
        return true;
    agent_lose(LOST_SITES);
    return false;
}

static bool enter(IndexEntry *entry, uint64_t hash, uint32_t value) {
    if (!fits(agent->index_entries, INDEX_ENTRIES / 2))
        return false;
    agent->index_entries++;
    *entry = (IndexEntry){.check = hash >> INDEX_VALUE_BITS, .value = value};
    return true;
}

/* Each of these returns an offset in `stacks`, or 0. */
static uint32_t find(uint64_t hash) {
    return (uint32_t)look_up(hash)->value * ALIGNMENT % CHANNEL_STACK_BYTES;
}

static uint32_t store(uint64_t hash, const void *content, size_t bytes) {
    uint32_t offset = agent->stack_bytes + ALIGNMENT;
    if (!fits(offset + bytes, CHANNEL_STACK_BYTES) || !enter(look_up(hash), hash, offset / ALIGNMENT))
        return 0;
    memcpy(agent->memory->shared.stacks + offset, content, bytes);
    agent->stack_bytes += (uint32_t)(bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return offset;
}

static uint32_t store_names(const RawPythonFrame *frame, const char *file) {
    char names[MAX_FILE_BYTES + MAX_FUNCTION_BYTES];
    size_t bytes = strlen(file) + 1;
    memcpy(names, file, bytes);
    bytes += python_string(frame->function, names + bytes, MAX_FUNCTION_BYTES);
    return store(agent_mix(KIND_NAMES, frame->code_hash), names, bytes);
}

static uint64_t python_hash(void) {
    uint64_t hash = KIND_PYTHON;
    for (int i = 0; i < taken.site.python_count; i++)
        hash = agent_mix(hash + taken.raw[i].code_hash, (uint64_t)taken.raw[i].offset);
    return hash;
}

/* Importing a framework runs thousands of lines, which tell a user nothing and would take up all room. So a stack ends
 * at the outermost import that has only installed code inside it. */
static void cut_at_import(void) {
    int importer = -1;
    for (int i = 0; i < taken.site.python_count; i++) {
        char file[MAX_FILE_BYTES];
        python_string(taken.raw[i].file, file, sizeof file);
        if (*file != '<' && !strstr(file, "-packages/") && !strstr(file, "/lib/python3"))
            break;
        importer = strncmp(file, IMPORTER, sizeof IMPORTER - 1) == 0 ? i : importer;
    }
    taken.is_importing = importer >= 0;
    if (importer <= 0)
        return;
    taken.site.python_count -= importer;
    memmove(taken.raw, taken.raw + importer, taken.site.python_count * sizeof *taken.raw);
}

static void store_python(void *unused) {
    cut_at_import();
    /* Under a hash of its own, or a later stack that ends just there would not be known for an import. */
    uint64_t hash = agent_mix(python_hash(), taken.is_importing);
    if ((taken.site.python = find(hash)))
        return;
    for (int i = 0; i < taken.site.python_count; i++) {
        const RawPythonFrame *frame = &taken.raw[i];
        char file[MAX_FILE_BYTES];
        uint32_t names = find(agent_mix(KIND_NAMES, frame->code_hash));
        if (!names && python_string(frame->file, file, sizeof file) && !(names = store_names(frame, file)))
            return;
        taken.python[i] = (PythonFrame){names, python_line(frame)};
    }
    taken.site.python = store(hash, taken.python, taken.site.python_count * sizeof *taken.python);
}

static bool take_python(void) {
    taken.site.python_count = (uint8_t)python_frames(taken.raw);
    if (taken.site.python_count && !(taken.site.python = find(agent_mix(python_hash(), false))))
        own_stack_run(store_python, NULL);
    return !taken.site.python_count || taken.site.python;
}

static bool take_native(void) {
    int count = taken.is_importing ? 0 : unwind_stack(taken.native, taken.site.python_count > 0);
    uint64_t hash = KIND_NATIVE;
    for (int i = 0; i < count; i++)
        hash = agent_mix(hash, taken.native[i]);
    taken.site.native_count = (uint8_t)count;
    return !count || (taken.site.native = find(hash)) ||
           (taken.site.native = store(hash, taken.native, count * sizeof *taken.native));
}

uint32_t stacks_capture(int metric, bool is_wanted) {
    taken.site = (SiteRecord){.metric = (uint8_t)metric, .role = thread_state.role};
    taken.is_wanted = is_wanted;
    taken.is_importing = false;
    if (!take_python() || !take_native())
        return 0;
    uint64_t hash = agent_mix(agent_mix(KIND_SITE, (uint64_t)taken.site.native << 32 | taken.site.python),
                              (uint64_t)metric << 8 | taken.site.role);
    IndexEntry *entry = look_up(hash);
    if (entry->value)
        return entry->value % CHANNEL_SITES;
    Slot *slot = &agent->memory->shared;
    uint32_t site = LOAD(slot->state.site_count);
    if (!fits(site, CHANNEL_SITES) || !enter(entry, hash, site))
        return 0;
    slot->sites[site] = taken.site;
    PUBLISH(slot->state.site_count, site + 1);
    return site;
}

bool stacks_was_importing(void) {
    return taken.is_importing;
}
