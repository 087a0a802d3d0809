/* roles.csv: what memory is for, by the frames that allocate it. docs/internals/formats.md gives its columns. */
#ifndef MEMCURVE_STORE_PURPOSES_H
#define MEMCURVE_STORE_PURPOSES_H

#include "model/policy.h"

/* The table that comes with the program, as an array of PurposeRule; or NULL. */
GArray *purposes_read_shipped(GError **error);

#endif
