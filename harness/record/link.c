#include "record/link.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "model/metric.h"
#include "model/phase.h"

enum { MAX_NAMES = 256, MAX_FACT_KEYS = 1024, MAX_SOURCES = 2048, MAX_SOURCE_LINE_BYTES = 200 };

Link *link_open(GError **error) {
    Link *link = g_new0(Link, 1);
    link->phase_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    link->counter_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    link->fact_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    link->sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
    link->name = g_strdup_printf("memcurve-%08x%08x", g_random_int(), g_random_int());
    link->descriptor = memfd_create(link->name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* Sealed, since a file that shrank would kill whoever touched the lost pages. */
    if (link->descriptor >= 0 && fchmod(link->descriptor, 0600) == 0 &&
        ftruncate(link->descriptor, channel_slot_offset(CHANNEL_SLOTS)) == 0 &&
        fcntl(link->descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
        (link->header = mmap(NULL, CHANNEL_HEADER_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, link->descriptor, 0)) !=
            MAP_FAILED)
        return link;
    error_set(error, "cannot make the agent's shared memory: %s", g_strerror(errno));
    link->header = NULL;
    link_close(link);
    return NULL;
}

void link_close(Link *link) {
    if (link->header)
        munmap(link->header, CHANNEL_HEADER_BYTES);
    if (link->descriptor >= 0)
        close(link->descriptor);
    g_hash_table_unref(link->phase_names);
    g_hash_table_unref(link->counter_names);
    g_hash_table_unref(link->fact_keys);
    g_hash_table_unref(link->sources);
    g_free(link->name);
    g_free(link);
}

char *link_address(const Link *link) {
    return g_strdup_printf("%d:%d:%s", getpid(), link->descriptor, link->name);
}

void link_set_clock(Link *link, double seconds) {
    __atomic_store_n(&link->header->tick, (guint32)(seconds * 1000 / CHANNEL_TICK_MS), __ATOMIC_RELAXED);
}

/* Read and not mapped: a mapping would halve the slot's share in the job's proportional memory. */
static void copy_out(const Peer *peer, size_t offset, void *to, size_t bytes) {
    if (pread(peer->link->descriptor, to, bytes, channel_slot_offset(peer->slot) + (off_t)offset) != (ssize_t)bytes)
        memset(to, 0, bytes);
}

Peer *link_accept(Link *link, int *slot) {
    for (; *slot < CHANNEL_SLOTS; (*slot)++) {
        pid_t owner = link->known[*slot] ? 0 : __atomic_load_n(&link->header->owners[*slot], __ATOMIC_ACQUIRE);
        if (owner <= 0)
            continue;
        Peer *peer = g_new(Peer, 1);
        *peer = (Peer){.link = link, .slot = *slot, .pid = owner};
        peer_refresh(peer);
        ProcStat stat;
        if (peer->state.claim || !proc_stat(owner, &stat)) {
            link->known[*slot] = true;
            return peer;
        }
        g_free(peer);
    }
    return NULL;
}

void peer_release(Peer *peer) {
    Link *link = peer->link;
    /* The next owner relies on a slot of zeros. One that cannot be wiped stays taken. */
    if (fallocate(link->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, channel_slot_offset(peer->slot),
                  CHANNEL_SLOT_BYTES) == 0) {
        link->known[peer->slot] = false;
        __atomic_store_n(&link->header->owners[peer->slot], 0, __ATOMIC_RELEASE);
    }
    peer_abandon(peer);
}

void peer_abandon(Peer *peer) {
    g_clear_pointer(&peer->mappings, g_array_unref);
    g_free(peer);
}

/* They belong to the link, since a forked child runs the code of its parent's cells. */
static void read_sources(Peer *peer) {
    GHashTable *sources = peer->link->sources;
    guint64 count = peer->state.source_count;
    if (peer->sources_read > count || count - peer->sources_read > CHANNEL_SOURCES)
        peer->sources_read = count - MIN(count, CHANNEL_SOURCES);
    for (SentSource sent; peer->sources_read < count; peer->sources_read++) {
        copy_out(peer, offsetof(Slot, sources) + peer->sources_read % CHANNEL_SOURCES * sizeof sent, &sent,
                 sizeof sent);
        sent.file[sizeof sent.file - 1] = sent.text[sizeof sent.text - 1] = '\0';
        if (*sent.text && (g_hash_table_size(sources) < MAX_SOURCES || g_hash_table_contains(sources, sent.file)))
            g_hash_table_insert(sources, g_strdup(sent.file), g_strsplit(sent.text, "\n", -1));
    }
}

void peer_refresh(Peer *peer) {
    SlotState *state = &peer->state;
    Lane lanes[CHANNEL_LANES];
    guint32 claim = state->claim;
    copy_out(peer, offsetof(Slot, state), state, sizeof *state);
    peer->is_garbled |=
        claim && (state->claim != claim || state->first_seal != CHANNEL_SEAL || state->last_seal != CHANNEL_SEAL);
    state->aside = MIN(state->aside, ASIDE_COUNT - 1);
    state->lane_count = MIN(state->lane_count, CHANNEL_LANES);
    state->counter_count = MIN(state->counter_count, CHANNEL_COUNTERS);
    state->fact_count = MIN(state->fact_count, CHANNEL_FACTS);
    state->site_count = MIN(state->site_count, CHANNEL_SITES);
    state->peak_count = MIN(state->peak_count, CHANNEL_PEAKS);
    copy_out(peer, offsetof(Slot, lanes), lanes, state->lane_count * sizeof *lanes);
    guint64 heap = 0;
    for (guint32 lane = 0; lane < state->lane_count; lane++)
        heap += (guint64)lanes[lane].bytes;
    state->counts.heap = (int64_t)heap;
    if (!peer->is_garbled)
        read_sources(peer);
}

static guint64 marks_written(const Peer *peer) {
    guint64 count = 0;
    copy_out(peer, offsetof(Slot, state.mark_count), &count, sizeof count);
    return count;
}

bool peer_is_settled(const Peer *peer) {
    return marks_written(peer) == peer->state.mark_count;
}

static bool reload_mappings(Peer *peer) {
    GArray *mappings = proc_mappings(peer->pid);
    if (mappings) {
        g_clear_pointer(&peer->mappings, g_array_unref);
        peer->mappings = mappings;
    }
    return mappings != NULL;
}

bool peer_is_mapped(Peer *peer, bool if_unknown) {
    if (!reload_mappings(peer))
        return if_unknown;
    for (guint i = 0; i < peer->mappings->len; i++) {
        const ProcMapping *mapping = &g_array_index(peer->mappings, ProcMapping, i);
        /* The first slot may have been joined to the header, which lies before it in the file. */
        if (strstr(mapping->path, peer->link->name) &&
            (guint64)channel_slot_offset(peer->slot) - mapping->offset < mapping->end - mapping->start)
            return true;
    }
    return false;
}

bool peer_next_mark(Peer *peer, Mark *mark) {
    guint64 count = peer->state.mark_count, expected = peer->marks_read;
    if (peer->marks_read > count || count - peer->marks_read > CHANNEL_MARKS)
        peer->marks_read = count - MIN(count, CHANNEL_MARKS);
    while (peer->marks_read < count) {
        guint64 number = peer->marks_read++;
        copy_out(peer, offsetof(Slot, marks) + number % CHANNEL_MARKS * sizeof *mark, mark, sizeof *mark);
        mark->counter_count = CLAMP(mark->counter_count, 0, (int)peer->state.counter_count);
        mark->phase = number == expected ? mark->phase : 0; /* after a gap no one phase led up to it */
        if (marks_written(peer) - number >= CHANNEL_MARKS)  /* the ring has come round meanwhile */
            continue;
        peer->is_garbled |= mark->seal != channel_mark_seal(mark);
        return !peer->is_garbled;
    }
    return false;
}

bool peer_next_event(Peer *peer, SentEvent *event) {
    guint64 count = peer->state.event_count, written = 0;
    if (peer->events_read > count || count - peer->events_read > CHANNEL_EVENTS)
        peer->events_read = count - MIN(count, CHANNEL_EVENTS);
    while (peer->events_read < count) {
        guint64 number = peer->events_read++;
        copy_out(peer, offsetof(Slot, events) + number % CHANNEL_EVENTS * sizeof *event, event, sizeof *event);
        copy_out(peer, offsetof(Slot, state.event_count), &written, sizeof written);
        event->kind[sizeof event->kind - 1] = event->text[sizeof event->text - 1] = '\0';
        if (written - number < CHANNEL_EVENTS) /* else the ring has come round meanwhile */
            return true;
    }
    return false;
}

size_t peer_facts(Peer *peer, Fact facts[CHANNEL_FACTS]) {
    if (peer->fact_changes_read == peer->state.fact_changes)
        return 0;
    peer->fact_changes_read = peer->state.fact_changes;
    copy_out(peer, offsetof(Slot, facts), facts, peer->state.fact_count * sizeof *facts);
    GHashTable *keys = peer->link->fact_keys;
    for (Fact *fact = facts; fact < facts + peer->state.fact_count; fact++) {
        fact->key[sizeof fact->key - 1] = fact->value[sizeof fact->value - 1] = '\0';
        if (g_hash_table_size(keys) < MAX_FACT_KEYS)
            g_hash_table_add(keys, g_strdup(fact->key));
        else if (!g_hash_table_contains(keys, fact->key))
            fact->key[0] = '\0';
    }
    return peer->state.fact_count;
}

int64_t peer_own_bytes(const Peer *peer) {
    unsigned char present[CHANNEL_SLOT_BYTES / 4096];
    int64_t page_bytes = sysconf(_SC_PAGESIZE), pages = 0;
    void *view =
        mmap(NULL, CHANNEL_SLOT_BYTES, PROT_READ, MAP_SHARED, peer->link->descriptor, channel_slot_offset(peer->slot));
    if (view == MAP_FAILED)
        return 0;
    if (mincore(view, CHANNEL_SLOT_BYTES, present) == 0)
        for (int64_t page = 0; page < CHANNEL_SLOT_BYTES / page_bytes; page++)
            pages += present[page] & 1;
    munmap(view, CHANNEL_SLOT_BYTES);
    return pages * page_bytes;
}

size_t peer_sites(const Peer *peer, bool at_step, SiteSnapshot *snapshot) {
    size_t count = peer->state.site_count, bytes = count * sizeof *snapshot->bytes;
    if (!at_step) {
        copy_out(peer, offsetof(Slot, site_bytes), snapshot->bytes, bytes);
        return count;
    }
    guint64 before = 0, after = 0;
    copy_out(peer, offsetof(Slot, snapshot_version), &before, sizeof before);
    copy_out(peer, offsetof(Slot, snapshot), snapshot, offsetof(SiteSnapshot, bytes) + bytes);
    copy_out(peer, offsetof(Slot, snapshot_version), &after, sizeof after);
    return before && before == after && before % 2 == 0 ? count : 0;
}

static const char *safe_name(const char *text, size_t room) {
    g_autofree char *bounded = g_strndup(text, room), *printable = text_printable(bounded);
    return g_intern_string(printable);
}

/* Names are read back from CSV, so they must not need the mark that keeps a spreadsheet from running them. */
static const char *safe_label(GHashTable *known, const char name[CHANNEL_NAME_BYTES]) {
    g_autofree char *bounded = g_strndup(name, CHANNEL_NAME_BYTES);
    const char *label = g_hash_table_lookup(known, bounded);
    if (!label && g_hash_table_size(known) < MAX_NAMES) {
        label = safe_name(name, CHANNEL_NAME_BYTES);
        label = g_intern_string(label + strspn(label, "=+-@ "));
        g_hash_table_insert(known, g_steal_pointer(&bounded), (char *)label);
    }
    return label && *label ? label : NULL;
}

const char *peer_phase_name(const Peer *peer, int phase) {
    if (phase <= 0 || phase >= CHANNEL_PHASES)
        return NULL;
    const char *sent = peer->state.phase_names[phase], *name = safe_label(peer->link->phase_names, sent);
    return *sent == *CHANNEL_SEEN_PHASE ? name : phase_named_by_job(name);
}

int peer_host_device(const Peer *peer, long ordinal) {
    return ordinal >= 0 && ordinal < PEER_DEVICES && peer->devices[ordinal].is_known ? peer->devices[ordinal].number
                                                                                     : (int)ordinal;
}

const char *peer_host_name(const Peer *peer, const char *name) {
    int ordinal = -1;
    const char *what = metric_split_device(name, &ordinal);
    return what ? metric_on_device(peer_host_device(peer, ordinal), what) : g_intern_string(name);
}

static bool driver_counts_pinned(const Peer *peer) {
    for (guint32 i = 0; i < peer->state.counter_count; i++)
        if (strncmp(peer->state.counter_names[i], CHANNEL_PINNED_COUNTER, CHANNEL_NAME_BYTES) == 0)
            return peer->state.counts.counters[i] != CHANNEL_ABSENT;
    return false;
}

const char *peer_counter_name(const Peer *peer, size_t counter) {
    const char *name = counter < peer->state.counter_count
                           ? safe_label(peer->link->counter_names, peer->state.counter_names[counter])
                           : NULL;
    if (!name || (strcmp(name, "host.pinned") == 0 && driver_counts_pinned(peer)))
        return NULL;
    return peer_host_name(peer, strcmp(name, CHANNEL_PINNED_COUNTER) == 0 ? "host.pinned" : name);
}

static bool locate(const Peer *peer, guint64 address, Frame *frame) {
    for (guint i = 0; peer->mappings && i < peer->mappings->len; i++) {
        const ProcMapping *mapping = &g_array_index(peer->mappings, ProcMapping, i);
        if (address >= mapping->start && address < mapping->end) {
            *frame = (Frame){mapping->path, address - mapping->start + mapping->offset, "", "", 0, NULL};
            return true;
        }
    }
    return false;
}

static const Role SITE_ROLES[SITE_COUNTER] = {
    [SITE_HEAP] = ROLE_HEAP,          [SITE_MAPPED] = ROLE_MAPPED,           [SITE_ANON] = ROLE_RESIDENT,
    [SITE_SHARED] = ROLE_SHARED,      [SITE_DESCRIPTORS] = ROLE_DESCRIPTORS, [SITE_THREADS] = ROLE_THREADS,
    [SITE_PROCESSES] = ROLE_PROCESSES};

const char *peer_metric_name(const Peer *peer, int metric) {
    return metric < SITE_COUNTER ? metric_name((Metric){SITE_ROLES[metric], -1})
                                 : peer_counter_name(peer, (size_t)metric - SITE_COUNTER);
}

int peer_site_metric(const Peer *peer, const char *name) {
    for (int metric = 0; metric < SITE_COUNTER + (int)peer->state.counter_count; metric++)
        if (peer_metric_name(peer, metric) == name)
            return metric;
    return -1;
}

int64_t counts_amount(const Counts *counts, int metric) {
    int64_t amount = metric >= SITE_COUNTER  ? counts->counters[metric - SITE_COUNTER]
                     : metric == SITE_HEAP   ? counts->heap
                     : metric == SITE_MAPPED ? counts->mapped
                                             : 0;
    return CLAMP(amount, 0, (int64_t)1 << 48);
}

static SiteRecord site_record(const Peer *peer, size_t site) {
    SiteRecord record;
    copy_out(peer, offsetof(Slot, sites) + site % CHANNEL_SITES * sizeof record, &record, sizeof record);
    return record;
}

SiteRecord *peer_site_records(const Peer *peer, size_t count) {
    SiteRecord *records = g_new(SiteRecord, count);
    copy_out(peer, offsetof(Slot, sites), records, count * sizeof *records);
    return records;
}

int peer_site_unit(const Peer *peer, size_t site) {
    int metric = site_record(peer, site).metric;
    return metric < SITE_COUNTER && !metric_traits(SITE_ROLES[metric])->is_bytes ? CHANNEL_ITEM_WEIGHT : 1;
}

const char *peer_site_role(const Peer *peer, size_t site) {
    int role = site_record(peer, site).role;
    return role && role < CHANNEL_ROLE_COUNT ? g_intern_static_string(CHANNEL_ROLES[role]) : NULL;
}

size_t peer_peak_heads(const Peer *peer, PeakHead heads[CHANNEL_PEAKS]) {
    copy_out(peer, offsetof(Slot, peak_heads), heads, peer->state.peak_count * sizeof *heads);
    return peer->state.peak_count;
}

/* The agent writes the other copy, so this one is whole for as long as it is the latest. */
bool peer_peak_owners(const Peer *peer, size_t peak, guint32 version, PeakOwners *owners) {
    PeakHead head;
    copy_out(peer, offsetof(Slot, peak_owners) + (2 * peak + version % 2) * sizeof *owners, owners, sizeof *owners);
    copy_out(peer, offsetof(Slot, peak_heads) + peak * sizeof head, &head, sizeof head);
    owners->count = MIN(owners->count, CHANNEL_PEAK_OWNERS);
    for (PeakEntry *owner = owners->items; owner < owners->items + owners->count; owner++)
        *owner = (PeakEntry){CLAMP(owner->bytes, 0, (int64_t)1 << 48), owner->site % CHANNEL_SITES};
    return head.version == version;
}

static Frame python_frame(const Peer *peer, const char *file, const char *function, int line) {
    GStrv source = g_hash_table_lookup(peer->link->sources, file);
    Frame frame = {"", 0, safe_name(source ? source[0] : file, PATH_MAX), safe_name(function, PATH_MAX), line, NULL};
    if (source && line > 0 && (guint)line < g_strv_length(source))
        frame.source = safe_name(source[line] + strspn(source[line], " \t"), MAX_SOURCE_LINE_BYTES);
    return frame;
}

const char *peer_stack(Peer *peer, size_t site, GArray *frames) {
    SiteRecord record = site_record(peer, site);
    guint64 native[CHANNEL_NATIVE_FRAMES];
    PythonFrame python[CHANNEL_PYTHON_FRAMES];
    if (record.native_count > CHANNEL_NATIVE_FRAMES || record.python_count > CHANNEL_PYTHON_FRAMES)
        return NULL;
    const size_t stacks = offsetof(Slot, stacks);
    copy_out(peer, stacks + record.native % CHANNEL_STACK_BYTES, native, record.native_count * sizeof *native);
    copy_out(peer, stacks + record.python % CHANNEL_STACK_BYTES, python, record.python_count * sizeof *python);
    bool reloaded = false;
    for (int i = 0; i < record.native_count; i++) {
        Frame frame;
        if (locate(peer, native[i], &frame) ||
            (!reloaded && (reloaded = true) && reload_mappings(peer) && locate(peer, native[i], &frame)))
            g_array_append_val(frames, frame);
    }
    for (int i = 0; i < record.python_count; i++) {
        char names[1024 + 2] = "";
        copy_out(peer, stacks + python[i].names % CHANNEL_STACK_BYTES, names, sizeof names - 2);
        Frame frame = python_frame(peer, names, names + strlen(names) + 1, MAX(python[i].line, 0));
        g_array_append_val(frames, frame);
    }
    return peer_metric_name(peer, record.metric);
}
