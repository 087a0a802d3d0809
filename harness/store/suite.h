/* A suite's folder: suite.json, which lists the cases, and a run folder for each. */
#ifndef MEMCURVE_SUITE_H
#define MEMCURVE_SUITE_H

#include "store/folder.h"

bool suite_is_at(const char *folder);
/* The names of the cases that have run, which are also those of their folders. */
GStrv suite_cases(const char *folder, GError **error);
/* `details` are added to the file. */
bool suite_write(const char *folder, GPtrArray *cases, json_t *details, GError **error);

#endif
