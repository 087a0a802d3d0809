/* C++'s new and delete, by their mangled names. The standard library's call malloc and need nothing from us, but
 * jemalloc and tcmalloc bring their own, which do not. So only the agent that goes in front of those has this file. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

#include "agent.h"

/* On failure the real operator takes over, to call the new-handler and to throw. */
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared
#define NEW(name, parameters, arguments, attempt)                                                                      \
    EXPORT void *name parameters {                                                                                     \
        void *block = attempt;                                                                                         \
        __typeof__(&(name)) real = block ? NULL : (__typeof__(&(name)))dlsym(RTLD_NEXT, #name);                        \
        return real ? real arguments : block;                                                                          \
    }

// NOLINTEND(bugprone-macro-parentheses)

#define NEW_FORMS(prefix)                                                                                              \
    NEW(prefix, (size_t bytes), (bytes), malloc(bytes))                                                                \
    NEW(prefix##RKSt9nothrow_t, (size_t bytes, void *tag), (bytes, tag), malloc(bytes))                                \
    NEW(prefix##St11align_val_t, (size_t bytes, size_t align), (bytes, align), memalign(align, bytes))                 \
    NEW(prefix##St11align_val_tRKSt9nothrow_t, (size_t bytes, size_t align, void *tag), (bytes, align, tag),           \
        memalign(align, bytes))

/* Sizes, alignments and tags follow the pointer, and free needs none of them. */
#define DELETE(name)                                                                                                   \
    EXPORT void name(void *block) {                                                                                    \
        free(block);                                                                                                   \
    }

#define DELETE_FORMS(prefix)                                                                                           \
    DELETE(prefix)                                                                                                     \
    DELETE(prefix##m)                                                                                                  \
    DELETE(prefix##RKSt9nothrow_t)                                                                                     \
    DELETE(prefix##St11align_val_t)                                                                                    \
    DELETE(prefix##mSt11align_val_t)                                                                                   \
    DELETE(prefix##St11align_val_tRKSt9nothrow_t)

NEW_FORMS(_Znwm)
NEW_FORMS(_Znam)
DELETE_FORMS(_ZdlPv)
DELETE_FORMS(_ZdaPv)
