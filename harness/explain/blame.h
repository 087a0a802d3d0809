/* Whose fault a finding's growth is: the user's, or a library's. */
#ifndef MEMCURVE_BLAME_H
#define MEMCURVE_BLAME_H

#include "ledger/ledger.h"

typedef struct {
    Package package;      /* that is to blame; it has no name where the user's code is, or where that is not known */
    Package container;    /* whose container keeps what the user gave it, likewise */
    const Holder *keeper; /* the sighting of a call that keeps references to what it is given, or NULL */
} Blame;

/* `lead` has the growth, and `origin` is the line that allocates most of it. The last two may be NULL. */
Blame blame_find(const RankLedger *ledger, const Owner *lead, const Origin *origin, const Holder *holder);

#endif
