#include "symbols/ownership.h"

#define INSTALLED "/(site|dist)-packages/"
#define CONDA "/((ana|mini|\\.)?conda|miniforge|(micro)?mamba(forge)?)[0-9]?/(envs/[^/]+/)?"

/* The training frameworks, installed or in a checkout of PyTorch. */
static const char FRAMEWORKS[] =
    INSTALLED "(torch\\w*|functorch|triton|ignite|\\w*lightning\\w*|transformers|accelerate|deepspeed|numpy|pandas|"
              "datasets|safetensors|jax\\w*|cupy\\w*|pyarrow|polars|ray|IPython|ipykernel|_pytest|pluggy)/|"
              "/torch/(nn|autograd|optim|cuda|distributed|utils/data|_dynamo|_inductor|_functorch)/|/torch/_\\w+\\.py$";
/* Python that a compiler wrote, which nobody can edit. */
static const char GENERATED[] = "/torchinductor_[^/]*/|/\\.triton/|^<|^$";
static const char STANDARD_LIBRARY[] = "/lib(64)?/python3[.0-9t]*/";
static const char OUR_PYTHON[] =
    INSTALLED "memcurve/(?!_native/lib/memcurve/scenarios/)|/lib/memcurve/python/|/python/memcurve/";

static const char RUNTIME[] =
    "/(lib(c|m|stdc\\+\\+|c\\+\\+|c\\+\\+abi|gcc_s|pthread)[.-]|ld-|(lib)?python3?[.0-9t]*($|\\.so))[^/]*$|"
    "/lib-dynload/";
/* Native code that is not the user's, although it may have been built on this machine and still have its source. */
static const char LIBRARY_MODULES[] =
    "^(/usr(/local)?)?/lib.*\\.so|^/nix/store/.*\\.so|" CONDA "lib/|" INSTALLED "(?!.*/lib/memcurve/scenarios/)|"
    "/lib(memcurve-|cuda|cupti|cublas|cudnn|nccl|torch|c10)[^/]*$";
static const char LIBRARY_SOURCES[] =
    "^/usr/(local/)?(include|lib|cuda[^/]*)/|/include/c\\+\\+/|" CONDA "include/|" INSTALLED "|"
    "/(third_party|_deps)/|^/rustc/|/\\.cargo/(registry|git)/|(^|/)memcurve\\.h$";

static bool matches(const char *text, const char *pattern) {
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static Ownership python_ownership(const char *file) {
    if (matches(file, OUR_PYTHON))
        return OWNED_BY_RUNTIME;
    if (matches(file, FRAMEWORKS))
        return OWNED_BY_FRAMEWORK;
    if (matches(file, INSTALLED "|^<(string|stdin)>$"))
        return OWNED_BY_PACKAGE;
    return matches(file, GENERATED) || matches(file, STANDARD_LIBRARY) ? OWNED_BY_FRAMEWORK : OWNED_BY_USER;
}

bool ownership_is_runtime(const char *module) {
    return matches(module, RUNTIME);
}

Ownership ownership_of(const Frame *frame) {
    if (!*frame->module)
        return python_ownership(frame->file);
    if (ownership_is_runtime(frame->module))
        return OWNED_BY_RUNTIME;
    if (!frame->line || matches(frame->file, LIBRARY_SOURCES) || matches(frame->module, LIBRARY_MODULES))
        return OWNED_BY_LIBRARY;
    /* A relative path could be found from our own working folder by chance, and says nothing. */
    if (g_path_is_absolute(frame->file) && g_file_test(frame->file, G_FILE_TEST_EXISTS))
        return OWNED_BY_USER;
    /* Built elsewhere. A program is still more likely to be the user's than a library that it has loaded. */
    return matches(frame->module, "\\.so[.0-9]*$") ? OWNED_BY_FRAMEWORK : OWNED_BY_PACKAGE;
}
