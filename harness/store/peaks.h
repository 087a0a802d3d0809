/* Reads stacks/rank-N-peaks.csv, whose columns docs/internals/formats.md gives. */
#ifndef MEMCURVE_STORE_PEAKS_H
#define MEMCURVE_STORE_PEAKS_H

#include "base/error.h"
#include "model/peak.h"

/* Appends to `peaks` (RecordedPeak). `stacks` leads from a stack's number to its Stack. Where there is no such file,
 * as in the folders of older releases, there are no peaks. */
bool peaks_read(const char *path, GHashTable *stacks, GArray *peaks, GError **error);

#endif
