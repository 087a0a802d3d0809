/* The holders that a Python job has found, from its events. docs/internals/formats.md gives their form. */
#ifndef MEMCURVE_STORE_HOLDERS_H
#define MEMCURVE_STORE_HOLDERS_H

#include "model/holder.h"
#include "model/rank.h"

/* Appends the rank's sightings (Holder, to be freed with g_free), in order. One that cannot be understood, as from a
 * newer version, is left out. */
void holders_read(const RankCurves *rank, GPtrArray *holders);
/* A copy of a holder's event, with the secrets in its line of code masked. */
char *holders_mask(const char *text);
/* The event's text, with its process's name added. */
char *holders_in_process(const char *text, const char *process, bool is_worker);

#endif
