/* The files that come with the program, found from where it lies. */
#ifndef MEMCURVE_INSTALLATION_H
#define MEMCURVE_INSTALLATION_H

#include "base/error.h"

/* PREFIX/lib/memcurve/NAME */
char *installation_path(const char *name);

/* Strings are interned. */
typedef struct {
    const char *name, *summary;
    bool has_variants;
    const char *twist; /* what --with may name, or NULL */
    int guilty_line;   /* 0 for none */
} Scenario;

GPtrArray *installation_scenarios(GError **error);

#endif
