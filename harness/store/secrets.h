/* Keeps secrets out of run folders, which people upload from CI. A secret is known by its name or by its form. */
#ifndef MEMCURVE_SECRETS_H
#define MEMCURVE_SECRETS_H

#include <glib.h>
#include <stdbool.h>

/* For an option, a variable or a key: true for "HF_TOKEN" and "apiKey", false for "max_tokens" and "author". */
bool secrets_is_name(const char *name);
/* A copy, in valid UTF-8, with *** in place of each secret. */
char *secrets_mask(const char *text);
/* The same for a line of source code, in which only literals and comments are touched. */
char *secrets_mask_code(const char *line);
/* The same for a value that has a name. */
char *secrets_mask_setting(const char *name, const char *value);
/* The same for a command, where one word may name what the next one is. */
GStrv secrets_mask_command(char *const *command);

#endif
