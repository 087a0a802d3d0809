/* A call stack, and the only code that turns one into text. */
#ifndef MEMCURVE_STACK_H
#define MEMCURVE_STACK_H

#include <glib.h>
#include <stdbool.h>

/* All strings are interned, and all but `source` are there, though they may be empty. */
typedef struct {
    const char *module; /* empty for Python */
    guint64 offset;     /* of a return address in the module's file */
    const char *file, *function;
    int line;
    const char *source; /* the line's text when the job ran, with secrets masked; NULL for a framework's line */
} Frame;

/* Stored in run folders: the numbers are fixed. */
typedef enum {
    OWNED_BY_RUNTIME = 0,   /* libc, the C++ library, the interpreter */
    OWNED_BY_LIBRARY = 1,   /* other native code */
    OWNED_BY_FRAMEWORK = 2, /* Python's library and the training frameworks; native code whose source is elsewhere */
    OWNED_BY_PACKAGE = 3,   /* any other installed Python package, which may be the user's */
    OWNED_BY_USER = 4,
} Ownership;

typedef struct {
    Frame frame;
    Ownership ownership;
} OwnedFrame;

/* Shared, also between threads, and never changed once it is made. */
typedef struct {
    size_t count;
    OwnedFrame frames[]; /* innermost first */
} Stack;

Stack *stack_new(const OwnedFrame *frames, size_t count);
Stack *stack_ref(Stack *stack);
void stack_unref(Stack *stack);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stack, stack_unref)

/* Ranks run the same code, so they share their stacks through such a set. It takes no lock. */
GHashTable *stack_set_new(void);
/* The set's stack of these frames, which lasts as long as the set does. */
Stack *stack_set_add(GHashTable *set, const OwnedFrame *frames, size_t count);

/* The frame that a user should look at: the innermost of the highest ownership. NULL if there are no frames. */
const OwnedFrame *stack_site_frame(const Stack *stack);
/* That frame as "FILE:LINE", or as "FUNCTION (MODULE+0xOFFSET)" where it has no line. Interned. */
const char *stack_site(const Stack *stack);
/* The library below the site in which the block was taken, or NULL. Interned. */
const char *stack_library(const Stack *stack);
/* Whether `pattern`, which may hold * and ?, is found in the text of any frame. */
bool stack_matches(const Stack *stack, const char *pattern);

/* "FUNCTION (FILE:LINE)" */
char *frame_text(const Frame *frame);
/* The frames' texts, innermost first, as the `stack` column of sites.csv has them. */
char *stack_text(const Stack *stack);

#endif
