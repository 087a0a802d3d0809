/* A library is blamed only on evidence: its own private container grows, a call into it was seen to keep a reference,
 * or it takes blocks that none of the job's variables leads to. */
#include "explain/blame.h"

#include <string.h>

/* A call by one of these names asks for something to be kept. */
static const char KEEPING_CALL[] = "\\b(add|append|attach|connect|extend|insert|log|on|push|put|record|register|report|"
                                   "save|set|store|submit|subscribe|track|update)(_\\w+)?\\(|"
                                   "\\]\\s*=[^=]";
/* They make objects for everybody, so whoever took a block from them may be innocent of keeping it. */
static const char *const MAKERS[] = {"numpy", "torch", PACKAGE_PYTHON, NULL};

/* Whether the user's own code made the blocks while the library's call at `line` ran, as a training step's outputs are.
 */
static bool is_made_by_callback(const Origin *origin, const char *line) {
    const Stack *stack = origin->stack;
    for (const OwnedFrame *owned = stack_site_frame(stack) + 1; line && owned < stack->frames + stack->count; owned++) {
        g_autofree char *place = g_strdup_printf("%s:%d", owned->frame.file, owned->frame.line);
        if (strcmp(place, line) == 0)
            return true;
    }
    return false;
}

static bool is_librarys_own(const Holder *holder, const Origin *origin) {
    if (!holder->is_private || holder->kind == HOLDER_HANDLERS)
        return false;
    if (holder->kind == HOLDER_CACHE || holder->kind == HOLDER_CHAIN)
        return true;
    /* With no line to go by, only what lies in the library's own variables is surely not of the user's choosing. */
    if (!holder->retained_at)
        return !holder->file || strstr(holder->file, "-packages/");
    return !g_regex_match_simple(KEEPING_CALL, holder->code ? holder->code : "", G_REGEX_RAW, 0) &&
           !(origin && origin->stack->count && is_made_by_callback(origin, holder->retained_at));
}

/* The innermost package below the site that does more than make an object. */
static Package taker_of(const GArray *packages, const Origin *origin) {
    const Stack *stack = origin->stack;
    const OwnedFrame *site = stack_site_frame(stack);
    Package maker = {0};
    for (const OwnedFrame *owned = stack->frames; site && owned <= site && owned->ownership != OWNED_BY_USER; owned++) {
        if (strstr(owned->frame.module, "/_ctypes.") || strstr(owned->frame.module, "/_cffi_backend."))
            return (Package){0}; /* the job has called a C function itself */
        Package package = packages_of_frame(packages, &owned->frame);
        if (package.name && !g_strv_contains(MAKERS, package.name))
            return package;
        /* A part that is written in Python, or a block that is no object, is more than that. */
        bool is_python = g_strcmp0(package.name, PACKAGE_PYTHON) == 0;
        if (package.name && !maker.name && (is_python ? !*owned->frame.module : !origin->is_visible))
            maker = package;
    }
    return maker;
}

Blame blame_find(const RankLedger *ledger, const Owner *lead, const Origin *origin, const Holder *holder) {
    if (lead->bound.kind || lead->store)
        return (Blame){0};
    if (holder) {
        Package package = packages_find(ledger->packages, holder->library);
        return package.name && is_librarys_own(holder, origin) ? (Blame){.package = package}
                                                               : (Blame){.container = package};
    }
    const Holder *unheld = lead->unheld;
    if (unheld && unheld->retained_at && (!origin || origin->is_visible || origin->site == unheld->retained_at))
        return (Blame){.package = packages_of_frame(ledger->packages,
                                                    &(Frame){"", .file = unheld->library ? unheld->library : ""}),
                       .keeper = unheld};
    Package taker = unheld && origin ? taker_of(ledger->packages, origin) : (Package){0};
    /* What the standard library opens, it hands to its caller. */
    bool is_bytes = lead->kind != KIND_DESCRIPTORS && lead->kind != KIND_THREADS && lead->kind != KIND_PROCESSES;
    return (Blame){.package = is_bytes || g_strcmp0(taker.name, PACKAGE_PYTHON) != 0 ? taker : (Package){0}};
}
