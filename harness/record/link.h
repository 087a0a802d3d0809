/* The harness's end of the channel to the agents. Whatever it hands on has been copied and bounded. */
#ifndef MEMCURVE_LINK_H
#define MEMCURVE_LINK_H

#include "base/error.h"
#include "model/stack.h"
#include "probe/proc.h"

typedef struct {
    int descriptor;
    char *name;
    ChannelHeader *header;
    bool known[CHANNEL_SLOTS];
    /* An agent holds a few dozen names of each kind, but a job may start any number of processes. */
    GHashTable *phase_names, *counter_names, *fact_keys;
    GHashTable *sources; /* from a made-up file name to the label and lines of its code, as a GStrv */
} Link;

enum { PEER_DEVICES = 64 };

typedef struct {
    bool is_known;
    int number; /* on this host */
} PeerDevice;

/* One process's agent. */
typedef struct {
    Link *link;
    int slot;
    pid_t pid;
    SlotState state; /* as of the last peer_refresh() */
    bool is_garbled; /* the job has written over its slot, and nothing in it counts any more */
    guint64 marks_read, events_read, sources_read;
    guint32 fact_changes_read;
    GArray *mappings;                 /* ProcMapping */
    PeerDevice devices[PEER_DEVICES]; /* by CUDA ordinal */
} Peer;

Link *link_open(GError **error);
void link_close(Link *link);
/* The value for CHANNEL_VARIABLE. */
char *link_address(const Link *link);
void link_set_clock(Link *link, double seconds);
/* The next agent that has started, or NULL. Begin with `*slot` at 0. */
Peer *link_accept(Link *link, int *slot);

/* Frees the slot for another process: only once this one has gone, or runs another program. */
void peer_release(Peer *peer);
/* Lets go of it and leaves its slot taken, for a process that still writes there. */
void peer_abandon(Peer *peer);
void peer_refresh(Peer *peer);
/* Whether no mark has come since peer_refresh(), so that its phase is still the one that its counts belong to. */
bool peer_is_settled(const Peer *peer);
/* False once the process runs a program that the agent is not in; `if_unknown` where it has gone, or hides. */
bool peer_is_mapped(Peer *peer, bool if_unknown);
bool peer_next_mark(Peer *peer, Mark *mark);
/* The oldest event that has not been read, with both of its strings terminated. */
bool peer_next_event(Peer *peer, SentEvent *event);
/* Returns how many there are, or 0 if none has changed since the last call. */
size_t peer_facts(Peer *peer, Fact facts[CHANNEL_FACTS]);
/* What the agent itself adds to the process's shared memory. */
int64_t peer_own_bytes(const Peer *peer);
/* The sites' live bytes, as of a recent step mark if `at_step`. Returns how many, or 0. */
size_t peer_sites(const Peer *peer, bool at_step, SiteSnapshot *snapshot);
/* Appends the site's frames, and returns its metric's interned name; or NULL. */
const char *peer_stack(Peer *peer, size_t site, GArray *frames);
/* What one byte or item of the site's metric adds to the figure that peer_sites() gives. */
int peer_site_unit(const Peer *peer, size_t site);
/* The role that the job has named or shown for the site, or NULL. Interned. */
const char *peer_site_role(const Peer *peer, size_t site);
/* The first `count` sites, to be freed. */
SiteRecord *peer_site_records(const Peer *peer, size_t count);
/* Between the agent's numbers for metrics and their interned names. NULL and -1 are none. */
const char *peer_metric_name(const Peer *peer, int metric);
int peer_site_metric(const Peer *peer, const char *name);
int64_t counts_amount(const Counts *counts, int metric);
/* Returns how many there are. */
size_t peer_peak_heads(const Peer *peer, PeakHead heads[CHANNEL_PEAKS]);
/* False if that version has been replaced. */
bool peer_peak_owners(const Peer *peer, size_t peak, guint32 version, PeakOwners *owners);
/* Interned and safe to print; NULL for none, and for a name past the most that a run may have. */
const char *peer_phase_name(const Peer *peer, int phase);
const char *peer_counter_name(const Peer *peer, size_t counter);
/* A name that begins with "deviceN." gets the host's number for the process's N. Interned. */
const char *peer_host_name(const Peer *peer, const char *name);
int peer_host_device(const Peer *peer, long ordinal);

#endif
