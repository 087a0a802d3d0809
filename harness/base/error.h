/* Functions that can fail return false or NULL and set a GError whose message names the cause and the way out. */
#ifndef MEMCURVE_ERROR_H
#define MEMCURVE_ERROR_H

#include <glib.h>
#include <stdbool.h>

/* Returns false, to be returned in turn. */
bool error_set(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Puts "CONTEXT: " before the message of an error that is set. Returns false. */
bool error_within(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
