/* The Python distributions that a job imported, and which of them a file belongs to. */
#ifndef MEMCURVE_PACKAGE_H
#define MEMCURVE_PACKAGE_H

#include "model/stack.h"

/* Its text is a Package's three words. */
#define EVENT_PACKAGE "package"
/* The name and the folder of the interpreter with its standard library. */
#define PACKAGE_PYTHON "python"

/* Strings are interned. */
typedef struct {
    const char *folder;         /* below site-packages, as "sklearn" or "google/protobuf" */
    const char *name, *version; /* the distribution's, as "scikit-learn". The second is NULL if it is not known. */
} Package;

/* An array of Package, from one of Event. */
GArray *packages_from_events(const GArray *events);
/* The one that has this source file or library. Its name is NULL if the file is not an installed package's. */
Package packages_find(const GArray *packages, const char *path);
/* The same for a frame. One of the standard library's has Python's. */
Package packages_of_frame(const GArray *packages, const Frame *frame);
/* The installed package that the stack's site calls, or else that it is in. */
Package packages_called(const GArray *packages, const Stack *stack);
/* "scikit-learn 1.9.0", interned; or NULL. */
const char *package_text(Package package);
/* A distribution's name as every spelling of it has it: in lower case, with "-" for "_" and ".". Interned. */
const char *package_plain_name(const char *name);

#endif
