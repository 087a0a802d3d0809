/* Something that a job's process said about itself as it ran, such as what holds its memory or why it is dying. */
#ifndef MEMCURVE_EVENT_H
#define MEMCURVE_EVENT_H

#include "model/curve.h"

#define EVENT_HOLDER "holder"
#define EVENT_DEATH "death"
#define EVENT_KILL "kill" /* by Ray's memory monitor; the text names the worker */
#define EVENT_DESCRIPTOR "descriptor"

typedef struct {
    double at[AXIS_COUNT];
    int rank;
    const char *kind; /* interned */
    char *text;       /* safe to print, but from the job: trust nothing about its form */
} Event;

/* An array of Event that owns their texts. */
GArray *events_new(void);

/* The text of an EVENT_DESCRIPTOR: so many new descriptors point to `target`. */
char *event_descriptor_text(guint gained, const char *target);
/* What most of the descriptors gained since `from_s` point to, such as "/tmp/shard-*.bin" or "sockets". It lasts as
 * long as `events` does. NULL if that is not known. */
const char *events_descriptor_target(const GArray *events, double from_s);

#endif
