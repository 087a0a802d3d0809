/* Helpers for text that comes from users and jobs. */
#ifndef MEMCURVE_TEXT_H
#define MEMCURVE_TEXT_H

#include <glib.h>
#include <stdbool.h>

#define TEXT_MASK "***"

/* A copy that is valid UTF-8 and has no control characters, so that it can go to a terminal, JSON or XML. All text from
 * outside comes through here, so this is also where whatever has the unmistakable form of a secret is masked. */
char *text_printable(const char *text);
/* The printable text, interned; but NULL for a new one once `seen`, a set of interned strings, holds `most`. What is
 * interned is never freed, so that a file must not be able to intern without end. */
const char *text_intern_among(GHashTable *seen, guint most, const char *text);
/* Those of `names` (NULL-terminated) that `typed` may be a slip for, joined by commas; NULL if there are none. */
char *text_near(const char *typed, const char *const *names);
/* Adds a sentence to a list of strings, unless it is there already. */
void text_note(GPtrArray *notes, const char *format, ...) G_GNUC_PRINTF(2, 3);

#endif
