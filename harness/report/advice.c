/* The first row of the table that fits is taken, so the most particular ones come first. */
#include "report/advice.h"

#include <string.h>

#include "report/peak_advice.h"

#define BIT(number) (1U << (number))
#define LIVE_BLOCKS (BIT(KIND_POOL) | BIT(KIND_HEAP) | BIT(KIND_TENSORS) | BIT(KIND_MAPPINGS))
#define ANY_CONTAINER (BIT(HOLDER_CONTAINER) | BIT(HOLDER_ARRAY))

/* A condition that is left out always holds. */
typedef struct {
    unsigned holders;   /* the holder is of one of these kinds */
    unsigned kinds;     /* the lead is of one of these */
    unsigned moves;     /* the cause moves one of these roles */
    const char *frames; /* one of these patterns, with | between them, is in the stack that allocates most */
    const char *types;  /* the holder's type is among these, each between spaces */
    bool is_native;
    const char *text; /* TYPE stands for the holder's type, and LIBRARY for the library that takes the blocks */
} Advice;

/* The nodes of an autograd graph are made right inside these. A tensor's data is made further in. */
#define GRAPH_NODES "torch::autograd::VariableType::|torch::autograd::SavedVariable|torch::autograd::collect_next_edges"

static const Advice TABLE[] = {
    {.kinds = BIT(KIND_DEVICE_CACHE),
     .text = "The allocator's cache is split into pieces that it cannot use again. Set "
             "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, or pad the inputs to fewer shapes. That setting is "
             "reported to conflict with CUDA IPC and with the sleep mode of older vLLM."},
    {~0U, BIT(KIND_RETENTION),
     .text = "The small blocks in this TYPE lie between large ones that were freed, so malloc cannot use those again. "
             "Copy what you keep into one array that is allocated beforehand, or set MALLOC_MMAP_THRESHOLD_=131072."},
    {.kinds = BIT(KIND_RETENTION),
     .text = "malloc holds on to memory that the job has freed. Try "
             "MALLOC_MMAP_THRESHOLD_=131072, MALLOC_ARENA_MAX=2 or jemalloc."},

    {BIT(HOLDER_CHAIN), .text = "Each step adds its autograd graph to this tensor's. Add loss.detach() or loss.item() "
                                "instead of the loss itself."},
    {BIT(HOLDER_GRAPHS), .text = "The kept tensors still have their autograd graphs. Keep tensor.detach() or "
                                 "tensor.item(), or compute them under torch.no_grad()."},
    {BIT(HOLDER_DEFAULT), .text = "A default argument is made once and shared by all calls. Use None as the default, "
                                  "and make the TYPE inside the function."},
    {BIT(HOLDER_CACHE), .text = "The cache keeps every argument and result, and on a method every instance. Give it a "
                                "maxsize, or use functools.cached_property."},
    {BIT(HOLDER_HANDLERS),
     .text = "A handler is registered again and again. Register it once, or remove it when it has done its work."},
    {BIT(HOLDER_EXCEPTIONS), .text = "An exception keeps its frames and all their variables. Keep str(error) instead."},
    {BIT(HOLDER_ITERATOR),
     .text = "itertools.cycle and tee keep every item. Start the loader again in a loop instead."},
    {BIT(HOLDER_ARRAY),
     .text = "The TYPE is rebuilt larger each time. Keep only its newest part, or write into one of a fixed size."},

    {.moves = BIT(ROLE_PROCESSES),
     .frames = "torch/utils/data/",
     .text = "Old data loaders keep their workers. Build each loader once, and use it again."},
    {.moves = BIT(ROLE_PROCESSES),
     .text = "Processes are started and never end. Build each pool or data loader once, or close the old one."},
    {.kinds = BIT(KIND_OUTSIDE_FRAMEWORK),
     .frames = "libnccl|new_group|communicator",
     .text = "Each new communicator takes its own buffers. Make each process group once, or destroy the old one."},
    {.kinds = BIT(KIND_OUTSIDE_FRAMEWORK),
     .text = "This memory is taken past the framework's allocator. Look for communicators, library handles, plans or "
             "graphs that are made again and again."},
    {.kinds = BIT(KIND_PINNED), .text = "Pinned buffers are kept, or their sizes keep changing. Use one buffer again."},
    {.kinds = BIT(KIND_OBJECT_STORE),
     .text =
         "An object stays for as long as any process keeps a reference to it, or an array that ray.get gave for it. "
         "Ray spills to disk what does not fit. Drop each reference once you have its result."},
    {.moves = BIT(ROLE_SHARED),
     .kinds = BIT(KIND_SHARED) | BIT(KIND_DESCRIPTORS),
     .frames = "torch/utils/data/|torch/multiprocessing/",
     .text = "Each batch from a worker is shared memory with a descriptor. Keep a copy made with .clone(), and not the "
             "batch itself; itertools.cycle keeps them all."},
    {.kinds = BIT(KIND_SHARED),
     .text = "Shared memory stays until its last user lets go. Close and unlink each "
             "segment, and copy what you keep of a worker's batches."},
    {.kinds = BIT(KIND_DESCRIPTORS),
     .frames = "/logging/",
     .text = "A log handler is added again and again, and each has its file open. Add it once."},
    {ANY_CONTAINER, BIT(KIND_DESCRIPTORS),
     .text = "Close each one when it has done its work, and take it out of the TYPE."},
    {.kinds = BIT(KIND_DESCRIPTORS), .text = "Close each file or socket when it has done its work, or open it once."},
    {.kinds = BIT(KIND_THREADS),
     .frames = "concurrent/futures/",
     .text = "Each executor keeps its threads. Make one and use it again, or shut each one down."},
    {.kinds = BIT(KIND_THREADS), .text = "Let each thread end and join it, or use one pool of threads."},

    {ANY_CONTAINER, BIT(KIND_TENSORS), .text = "Keep only what you need, and move it to the CPU; or bound the TYPE."},
    {ANY_CONTAINER, .types = " list deque ",
     .text = "Keep only what you need, or bound the TYPE, as collections.deque(maxlen=...) does."},
    {ANY_CONTAINER, .types = " dict defaultdict OrderedDict Counter set ",
     .text = "Take each entry out of the TYPE when it has done its work, or drop the oldest as new ones come."},
    {ANY_CONTAINER, .types = " Queue SimpleQueue LifoQueue PriorityQueue ",
     .text = "The queue is filled faster than it is emptied. Give it a maxsize."},
    {ANY_CONTAINER, .text = "Keep only what you need, or empty the TYPE now and then."},

    {.kinds = BIT(KIND_COPY_ON_WRITE),
     .text = "Reference counts make each worker copy the pages that it reads. Keep the dataset in NumPy or Arrow "
             "arrays, and not in Python objects."},
    {.kinds = BIT(KIND_HEAP),
     .frames = "ncclGroup|ncclAllReduce",
     .text = "NCCL 2.27.3 to 2.29.3 lose heap in each group call. Use a later version, such as 2.30.4."},
    {.kinds = LIVE_BLOCKS,
     .frames = "/jax/_src/compiler.py|/jax/_src/interpreters/partial_eval.py",
     .text = "JAX compiles again and again, and keeps each result. Call jax.jit once, outside the loop, and pad the "
             "inputs to fewer shapes."},
    {.is_native = true,
     .text = "Look for a call into LIBRARY whose result is never freed or closed, or that keeps what it is given."},
    {.kinds = BIT(KIND_TENSORS),
     .text = "Something still refers to these tensors. Keep only what you need of them, and move that to the CPU."},
    {.kinds = BIT(KIND_DEVICE),
     .text = "No framework's counters showed what is inside this memory. Look for device arrays that are kept."},
    {.kinds = BIT(KIND_POOL),
     .text = "Something still refers to these tensors or buffers. Keep only what you need of them; a slice keeps all "
             "of what it was cut from."},
    {.kinds = BIT(KIND_RESIDENT) | BIT(KIND_OUTSIDE_MALLOC),
     .text = "No count of live blocks shows this growth. Look for a library with an "
             "allocator of its own, or for a large mapping that is filled bit by bit."},
    {.kinds = BIT(KIND_MAPPINGS),
     .text = "Mappings are made and never unmapped. In Python that is how small objects "
             "pile up, so look for a list or a dict that only grows."},
    {.kinds = BIT(KIND_HEAP),
     .text = "These blocks are never freed. Free them, or bound the list or cache that still "
             "refers to them."},
};

static unsigned roles_moved(const Finding *finding) {
    unsigned roles = BIT(finding->lead.ruling->curve->metric.role);
    for (guint i = 0; i < finding->effects->len; i++)
        roles |= BIT(g_array_index(finding->effects, Part, i).ruling->curve->metric.role);
    return roles;
}

static bool has_frame(const Stack *stack, const char *patterns) {
    g_auto(GStrv) each = g_strsplit(patterns, "|", -1);
    for (char **pattern = each; *pattern; pattern++)
        if (stack_matches(stack, *pattern))
            return true;
    return false;
}

static bool fits(const Advice *advice, const Finding *finding) {
    const Holder *holder = finding_holder(finding);
    g_autofree char *type = holder ? g_strconcat(" ", holder->type, " ", NULL) : NULL;
    return (!advice->holders || (holder && advice->holders & BIT(holder->kind))) &&
           (!advice->kinds || advice->kinds & BIT(finding_kind(finding))) &&
           (!advice->moves || advice->moves & roles_moved(finding)) &&
           (!advice->types || (type && strstr(advice->types, type))) &&
           (!advice->is_native || finding_is_native(finding)) &&
           (!advice->frames || (finding_origin(finding) && has_frame(finding_origin(finding)->stack, advice->frames)));
}

/* Without a holder, the stack can still show that what piles up is the nodes of autograd graphs. */
static bool keeps_graph_nodes(const Finding *finding) {
    const Stack *stack = finding_origin(finding) ? finding_origin(finding)->stack : NULL;
    for (size_t i = 0; stack && !finding_holder(finding) && i < stack->count; i++) {
        const OwnedFrame *owned = &stack->frames[i];
        if (owned->ownership != OWNED_BY_RUNTIME && !g_str_has_prefix(owned->frame.function, "std::")) {
            g_autoptr(Stack) innermost = stack_new(owned, 1);
            return has_frame(innermost, GRAPH_NODES);
        }
    }
    return false;
}

static char *for_cache(const Finding *finding) {
    const char *setting = finding->lead.owner->store->setting;
    if (finding->verdict == VERDICT_WARN)
        return g_strdup_printf("If that is too much, pad or bucket the inputs to fewer shapes%s%s.",
                               *setting ? ", or set " : "", setting);
    return g_strdup_printf("Pad or bucket the inputs to fewer shapes%s%s.", *setting ? ", or set " : "", setting);
}

static const char *without_table(const Finding *finding) {
    const Ruling *lead = finding->lead.ruling;
    if (part_is_about_level(&finding->lead))
        return peak_advice_for(finding);
    if (finding_kind(finding) == KIND_BOUNDED)
        return finding->lead.reason == REASON_BOUNDED ? "This is fine if you meant it. A longer run shows it level off."
               : finding->lead.owner->bound.kind == BOUND_BLOCK ? "Allocate a smaller buffer."
                                                                : "Lower the bound, or make each item smaller.";
    if (lead->curve->ledger->is_log && (lead->kind == KIND_RESIDENT || lead->kind == KIND_DEVICE))
        return "A log does not show what is inside this memory. Run the job under `memcurve --` to tell a leak from an "
               "allocator's cache, and to get its line.";
    return keeps_graph_nodes(finding) ? "Autograd graphs are kept. Call .detach() or .item() on a loss or an output "
                                        "before you keep it or add it up."
                                      : NULL;
}

static char *for_library(const Finding *finding) {
    const Blame *blame = &finding->blame;
    const Holder *holder = finding_holder(finding);
    const char *name = blame->package.name, *whole = package_text(blame->package);
    if (holder && holder->reset && !name)
        return g_strdup_printf("The metric keeps what each update gives it. Call %s.reset() once you have its result, "
                               "as at the end of each epoch.",
                               holder->reset);
    if (!name && blame->keeper)
        return g_strdup("None of your variables holds these objects. Look at what that line calls: it lacks a "
                        "Py_DECREF, or keeps what it is given.");
    if (!name)
        return blame->container.name && holder && holder->kind == HOLDER_CONTAINER && holder->retained_at &&
                       finding_kind(finding) != KIND_DESCRIPTORS
                   ? g_strdup_printf(
                         "%s keeps what this line gives it. Give it less, such as a summary or the path of a file.",
                         blame->container.name)
                   : NULL;
    GString *text = g_string_new(NULL);
    if (holder)
        g_string_printf(text, "This %s is %s's own, and your code is not meant to empty it. Try", holder->type, name);
    else if (blame->keeper)
        g_string_printf(text, "None of your variables holds these objects; %s does. Try", whole);
    else
        g_string_printf(
            text,
            "This is taken inside %s and never given back. Unless that call returns something that you must close, try",
            whole);
    g_string_append_printf(text, " another release of %s", strcmp(name, PACKAGE_PYTHON) == 0 ? "Python." : name);
    if (strcmp(name, PACKAGE_PYTHON) != 0)
        g_string_append_printf(text, "; `memcurve bisect --package %s` finds where that changes.", name);
    return g_string_free(text, FALSE);
}

/* What is inside resident memory takes the agent to see. */
static char *from_outside(const Finding *finding) {
    const Ruling *lead = finding->lead.ruling;
    const char *mapping = finding_process(finding)->mapping;
    if (lead->curve->ledger->is_log || account_sibling(lead->account, ROLE_HEAP) || finding_origin(finding) ||
        finding_holder(finding) || finding_kind(finding) != KIND_RESIDENT)
        return NULL;
    return g_strconcat(
        g_strcmp0(mapping, MAPPING_HEAP) == 0        ? "These are blocks from malloc, which may be in use or free. "
        : g_strcmp0(mapping, MAPPING_ANONYMOUS) == 0 ? "That is where large blocks and Python's small objects go. "
                                                     : "",
        "From outside, memcurve cannot see what holds this memory. Start the job under `memcurve --`, with its agent, "
        "to get the holder and the line.",
        NULL);
}

char *advice_for(const Finding *finding) {
    if (finding->lead.topic == TOPIC_UNJUDGED)
        return NULL;
    if (finding->lead.owner->store)
        return finding->lead.owner->store->kind == STORE_CACHE ? for_cache(finding) : NULL;
    char *unseen = from_outside(finding);
    if (unseen)
        return unseen;
    bool is_retention = finding_kind(finding) == KIND_RETENTION;
    g_autofree char *about_library = !is_retention || finding->blame.package.name ? for_library(finding) : NULL;
    if (about_library)
        return g_strconcat(about_library, is_retention ? " Until then, MALLOC_MMAP_THRESHOLD_=131072 slows it." : "",
                           NULL);
    const char *text = without_table(finding);
    for (size_t i = 0; !text && i < G_N_ELEMENTS(TABLE); i++)
        text = fits(&TABLE[i], finding) ? TABLE[i].text : NULL;
    if (!text)
        return NULL;
    const char *library = finding_origin(finding) ? finding_origin(finding)->library : NULL;
    GString *advice = g_string_new(text);
    g_string_replace(advice, "LIBRARY", library ? library : "native code", 1);
    if (finding_holder(finding))
        g_string_replace(advice, "TYPE", finding_holder(finding)->type, 1);
    return g_string_free(advice, FALSE);
}
