/* Brings what earlier releases recorded up to what this one records, as it is read. The files stay as they are. */
#ifndef MEMCURVE_MIGRATE_H
#define MEMCURVE_MIGRATE_H

#include "model/rank.h"

/* Folders from before events were recorded, and curves without their folder, do not say where programs ended. */
void migrate_program_ends(RankCurves *rank);

#endif
