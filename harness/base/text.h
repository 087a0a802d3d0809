/* Helpers for text that comes from users and jobs. */
#ifndef MEMCURVE_TEXT_H
#define MEMCURVE_TEXT_H

#include <glib.h>
#include <stdbool.h>

/* A copy that is valid UTF-8 and has no control characters, so that it can go to a terminal, JSON or XML. */
char *text_printable(const char *text);
/* Those of `names` (NULL-terminated) that `typed` may be a slip for, joined by commas; NULL if there are none. */
char *text_near(const char *typed, const char *const *names);
/* Adds a sentence to a list of strings, unless it is there already. */
void text_note(GPtrArray *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
