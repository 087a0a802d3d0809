/* Writes the curves of a rank's processes. Each long-lived one has its own. The others are added up by name, so that
 * any number of them take the room of one. */
#ifndef MEMCURVE_PROCESS_LOG_H
#define MEMCURVE_PROCESS_LOG_H

#include "model/curve.h"
#include "record/tree.h"

typedef struct ProcessLog ProcessLog;

ProcessLog *process_log_new(const char *folder, int rank);
void process_log_free(ProcessLog *log);
/* Frees it, and removes its file. */
void process_log_withdraw(ProcessLog *log);
/* `members` are Processes, and `marker` is the one whose marks are the rank's, or NULL. `begun_s` is when the present
 * stretch of work began. */
void process_log_update(ProcessLog *log, GPtrArray *members, const Process *marker, const double at[AXIS_COUNT],
                        double begun_s);
const GError *process_log_flush(ProcessLog *log);

#endif
