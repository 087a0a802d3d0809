/* Whose code a frame is. A stack's site is its innermost frame of the highest ownership. */
#ifndef MEMCURVE_OWNERSHIP_H
#define MEMCURVE_OWNERSHIP_H

#include "store/symbols.h"

/* Stored in run folders: the numbers are fixed. */
typedef enum {
    OWNED_BY_RUNTIME = 0,   /* libc, the C++ library, the interpreter */
    OWNED_BY_LIBRARY = 1,   /* other native code */
    OWNED_BY_FRAMEWORK = 2, /* Python's library and the training frameworks; native code whose source is elsewhere */
    OWNED_BY_PACKAGE = 3,   /* any other installed Python package, which may be the user's */
    OWNED_BY_USER = 4,
} Ownership;

Ownership ownership_of(const Frame *frame);

#endif
