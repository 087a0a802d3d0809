/* A peak's stacks, merged into one tree: the peak, its roles, their processes, and then frames from the outermost. */
#ifndef MEMCURVE_FLAME_H
#define MEMCURVE_FLAME_H

#include "report/results.h"

typedef struct Flame {
    const char *name;              /* of the peak, a role, a process or the rest; NULL for a frame */
    const OwnedFrame *frame;       /* or NULL */
    Purpose purpose;               /* PURPOSE_UNKNOWN for the peak and the rest */
    bool is_own;                   /* the frame is a stack's site, or as much the user's as that */
    double bytes;                  /* with those of its children */
    struct Flame *children, *next; /* the largest first, and the rest last */
} Flame;

/* It points into `peak`, and to `name`. */
Flame *flame_of(const Peak *peak, const char *name);
void flame_free(Flame *flame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Flame, flame_free)

/* The name, or "FUNCTION (FILE:LINE)" without the folders that only say where things are installed. */
char *flame_text(const Flame *flame);

/* Appends the tree in some format, leaving out the boxes under `least_bytes`. */
typedef void FlameWriter(GString *out, const Flame *root, double least_bytes);
/* Calls `write` with as much detail as fits into `room` characters. The large boxes are written even if they do not. */
void flame_write(GString *out, const Flame *root, FlameWriter *write, size_t room);

/* flame_page.c: the page's section with the flame graphs, if there are any. */
void flame_add_section(GString *out, const Results *results);

#endif
