/* Regular expressions that are literals of this program, each compiled once. They match bytes, and ^ and $ match at
 * the ends of lines. */
#ifndef MEMCURVE_PATTERN_H
#define MEMCURVE_PATTERN_H

#include <glib.h>
#include <stdbool.h>

const GRegex *pattern_compiled(const char *literal);
bool pattern_finds(const char *literal, const char *text);
/* The first match, or NULL. */
GMatchInfo *pattern_match(const char *literal, const char *text);
/* The first group of the first match, or NULL. */
char *pattern_capture(const char *literal, const char *text);
/* A copy with `by` in place of each match. */
char *pattern_replace(const char *literal, const char *text, const char *by);

#endif
