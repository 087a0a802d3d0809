/* Says so when a job uses a GPU that cannot be seen from the driver's side, since a pass then covers less. */
#ifndef MEMCURVE_UNSEEN_H
#define MEMCURVE_UNSEEN_H

#include "record/tree.h"

void unseen_note_gpu(Process *process, bool has_nvml, GPtrArray *notices);

#endif
