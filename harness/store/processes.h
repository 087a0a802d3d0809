/* processes/rank-N.csv: the curves of a rank's processes. */
#ifndef MEMCURVE_PROCESSES_H
#define MEMCURVE_PROCESSES_H

#include "model/rank.h"
#include "store/writer.h"

Appender *processes_appender_new(const char *folder, int rank);
/* `curve` numbers a process from 1, and is 0 for the short-lived ones. `name` is NULL for the main process. */
void processes_append(Appender *appender, int curve, const char *name, const ProcessReading *reading);
/* The file need not be there. */
bool processes_read(const char *folder, RankCurves *rank, GError **error);

#endif
