/* A rank's death, from its event, whose form docs/internals/formats.md gives. */
#ifndef MEMCURVE_DEATHS_H
#define MEMCURVE_DEATHS_H

#include "model/rank.h"

/* Of a rank whose events and curves have been read. `killed_for` is what its watcher saw the kernel kill it for. */
Death deaths_read(const RankCurves *rank, Resource killed_for);

#endif
