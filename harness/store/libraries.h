/* library-bounds.csv: what libraries keep by design. docs/internals/formats.md gives its columns. */
#ifndef MEMCURVE_LIBRARIES_H
#define MEMCURVE_LIBRARIES_H

#include "model/policy.h"

/* The table that comes with the program, as an array of LibraryStore; or NULL. */
GArray *libraries_read_shipped(GError **error);
/* Adds its rings to the policy's suppressions. */
bool libraries_suppress_rings(Policy *policy, GError **error);

#endif
