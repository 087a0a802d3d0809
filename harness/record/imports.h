/* From the modules that a Python job says it has imported to their distributions. The job itself reads no file for it.
 */
#ifndef MEMCURVE_IMPORTS_H
#define MEMCURVE_IMPORTS_H

#include <glib.h>

/* Sent by memcurve/_packages.py: the modules' names, each followed by a space, and then their folder. */
#define SENT_IMPORTS "imports"

/* Returns the texts of EVENT_PACKAGE events. */
GPtrArray *imports_resolve(const char *sent);

#endif
