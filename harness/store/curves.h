/* Reads a rank's curves from a run folder. docs/internals/formats.md gives the format. */
#ifndef MEMCURVE_CURVES_H
#define MEMCURVE_CURVES_H

#include "base/source.h"
#include "model/rank.h"

#define CURVES_HEADER "rank,time_s,step,epoch,phase,metric,value"

typedef struct {
    GPtrArray *metrics; /* the names to read; NULL or empty for all */
    double last_step;   /* later rows are passed over; 0 for none */
} CurveFilter;

/* Adds the file's curves to `rank`, which has its events. A last row that was cut off, as by a kill, is left out. */
bool curves_read(const char *path, const CurveFilter *filter, RankCurves *rank, GError **error);

/* Whether the file opens with our header, to the letter. */
bool curves_are_ours(const Source *source);
/* Reads a curves file outside its run folder, or several that were joined. Returns RankCurves, or NULL. */
GPtrArray *curves_read_alone(Source *source, const char *path, const CurveFilter *filter, GError **error);

#endif
