/* Marks and counters for a job that memcurve watches.
 *
 * There is nothing to link (but -ldl before glibc 2.34). Outside the harness every call does nothing.
 * Define MEMCURVE_DISABLE to compile them away, as a static program should.
 * Any thread may call these functions; a signal handler may not. Strings are copied. */
#ifndef MEMCURVE_H
#define MEMCURVE_H

#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Not for callers: the agent's single entry point. Request numbers never change their meaning, and 9, 10 and 12 are
 * taken.
 */
enum memcurve_request {
    MEMCURVE_REQUEST_STEP = 1,
    MEMCURVE_REQUEST_EPOCH = 2,
    MEMCURVE_REQUEST_PHASE = 3,
    MEMCURVE_REQUEST_COUNTER = 4,
    MEMCURVE_REQUEST_DESCRIBE = 5,
    MEMCURVE_REQUEST_ALLOCATED = 6,
    MEMCURVE_REQUEST_RELEASED = 7,
    MEMCURVE_REQUEST_EVENT = 8,
    MEMCURVE_REQUEST_ROLE = 11
};

static inline void memcurve_send_(int request, const char *name, const void *pointer, int64_t value) {
#ifdef MEMCURVE_DISABLE
    (void)request, (void)name, (void)pointer, (void)value;
#else
    static void *entry;
    static int searched;
    union {
        void *address;
        void (*call)(int, const char *, const void *, int64_t);
    } memcurve_agent_;
    if (!__atomic_load_n(&searched, __ATOMIC_ACQUIRE)) {
        void *program = dlopen(NULL, RTLD_LAZY);
        __atomic_store_n(&entry, program ? dlsym(program, "memcurve_agent_request") : NULL, __ATOMIC_RELAXED);
        (void)dlerror();
        __atomic_store_n(&searched, 1, __ATOMIC_RELEASE);
    }
    memcurve_agent_.address = __atomic_load_n(&entry, __ATOMIC_RELAXED);
    if (memcurve_agent_.address)
        memcurve_agent_.call(request, name, pointer, value);
#endif
}

/* A training step has ended. Call it at the same point of every step: memory is compared there. */
static inline void memcurve_step(void) {
    memcurve_send_(MEMCURVE_REQUEST_STEP, NULL, NULL, 0);
}

/* An epoch has ended. */
static inline void memcurve_epoch(void) {
    memcurve_send_(MEMCURVE_REQUEST_EPOCH, NULL, NULL, 0);
}

/* A phase begins and the one before it ends: "setup", "resume", "train", "validation", or a name of your own. */
static inline void memcurve_phase(const char *name) {
    memcurve_send_(MEMCURVE_REQUEST_PHASE, name, NULL, 0);
}

/* Sets a metric that only the job can know, such as "device0.allocated". It is recorded at every later mark. */
static inline void memcurve_counter(const char *metric, int64_t value) {
    memcurve_send_(MEMCURVE_REQUEST_COUNTER, metric, NULL, value);
}

/* Records a fact about this rank, such as a library's version. docs/marks.md lists the keys that have a meaning. */
static inline void memcurve_describe(const char *key, const char *value) {
    memcurve_send_(MEMCURVE_REQUEST_DESCRIBE, key, value, 0);
}

/* For an allocator of your own: ties a block to the calling line, so that growth of `metric` gets call sites.
 * The counter itself is still set with memcurve_counter(). */
static inline void memcurve_allocated(const char *metric, const void *block, size_t bytes) {
    memcurve_send_(MEMCURVE_REQUEST_ALLOCATED, metric, block, (int64_t)bytes);
}

/* Ends what memcurve_allocated() began. */
static inline void memcurve_released(const void *block) {
    memcurve_send_(MEMCURVE_REQUEST_RELEASED, NULL, block, 0);
}

/* Says what the memory is for that this thread allocates from now on: "parameters", "gradients", "optimizer",
 * "activations", "data" or "code". NULL, or any other word, ends that. A peak's owners are shown with their roles. */
static inline void memcurve_role(const char *role) {
    memcurve_send_(MEMCURVE_REQUEST_ROLE, role, NULL, 0);
}

#ifdef __cplusplus
}
#endif

#endif
