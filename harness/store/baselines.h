/* A baseline as a CSV file, which people commit. docs/internals/formats.md describes it. */
#ifndef MEMCURVE_BASELINES_H
#define MEMCURVE_BASELINES_H

#include "base/error.h"
#include "model/baseline.h"

enum { BASELINE_FORMAT = 1 };

/* It has no absolute path, and no text of the job's source. */
char *baselines_text(const Baseline *baseline);
/* The same without rounding, for one that was read from a file. */
char *baselines_exact_text(const Baseline *baseline);
Baseline *baselines_read(const char *path, GError **error);
/* From a text that baselines_text() made. */
Baseline *baselines_parse(const char *text, GError **error);

#endif
