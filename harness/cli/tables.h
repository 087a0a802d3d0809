/* The commands and options there are. Each table ends in a row of zeros. */
#ifndef MEMCURVE_TABLES_H
#define MEMCURVE_TABLES_H

#include "cli/options.h"

typedef struct {
    Command command;
    const char *word, *usage, *purpose, *example;
    guint least, most; /* operands */
} CommandForm;

typedef struct Option {
    const char *name, *value; /* `value` is NULL for a switch */
    int commands;
    bool (*take)(const struct Option *, Options *, const char *text, GError **);
    size_t detail;    /* for `take`: mostly the field's offset */
    const char *help; /* NULL for one that only the build uses */
} Option;

extern const CommandForm COMMANDS[];
extern const Option OPTIONS[];

#endif
