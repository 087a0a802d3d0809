/* The lines that start threads and processes. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#include "helper.h"
#include "resources.h"

enum { STARTING_THREADS = 64, CHILDREN = 1024, CHILDREN_CHECKED_AT_A_START = 8 };

#define FOR_EACH_STARTER(DO)                                                                                           \
    DO(pthread_create) DO(fork) DO(posix_spawn) DO(posix_spawnp) DO(execve) DO(execv) DO(execvp) DO(unshare) DO(setns)
FOR_EACH_STARTER(DECLARE_NEXT)

/* What a new thread is to run, from pthread_create until it has begun. */
typedef struct {
    bool is_taken;
    void *(*routine)(void *), *argument;
    uintptr_t id;
} Start;

static struct {
    Start starts[STARTING_THREADS];
    uintptr_t last_id;
    pthread_key_t ending; /* holds the thread's id, and so has it removed however the thread ends */
    bool has_key;
} threads;

static struct {
    bool lock;
    pid_t pids[CHILDREN];
    size_t count, next_to_check;
} children;

static void end_thread(void *id) {
    resources_remove(SITE_THREADS, (uintptr_t)id);
}

static void forget_parents_tasks(void) {
    memset(threads.starts, 0, sizeof threads.starts);
    children.count = 0;
    children.lock = false;
}

__attribute__((constructor)) static void tasks_start(void) {
    FOR_EACH_STARTER(FIND_NEXT_NOW)
    dlerror();
    threads.has_key = pthread_key_create(&threads.ending, end_thread) == 0;
    pthread_atfork(NULL, NULL, forget_parents_tasks);
}

/* The last call is a jump, so no frame of ours stays on the thread's stack. */
static void *begin_thread(void *data) {
    Start *start = data;
    void *(*routine)(void *) = start->routine, *argument = start->argument;
    pthread_setspecific(threads.ending, (void *)start->id);
    agent_unlock(&start->is_taken);
    return routine(argument);
}

static Start *take_start(void) {
    for (Start *start = threads.starts; start < threads.starts + STARTING_THREADS; start++)
        if (agent_try_lock(&start->is_taken))
            return start;
    return NULL;
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                          void *argument) {
    helper_note_thread();
    Start *start = LOAD(agent->counting) && threads.has_key ? take_start() : NULL;
    if (!start)
        return NEXT(pthread_create)(thread, attributes, routine, argument);
    uintptr_t id = ADD(threads.last_id, 1);
    start->routine = routine;
    start->argument = argument;
    start->id = id;
    resources_add(SITE_THREADS, id, CHANNEL_ITEM_WEIGHT);
    int status = NEXT(pthread_create)(thread, attributes, begin_thread, start);
    if (status != 0) {
        resources_remove(SITE_THREADS, id);
        agent_unlock(&start->is_taken);
    }
    return status;
}

/* The kernel lets only a process with one thread into a new user or mount namespace. */
EXPORT int unshare(int flags) {
    if (!resources_in_vfork_child())
        memcurve_agent_dismiss_helper();
    return NEXT(unshare)(flags);
}

EXPORT int setns(int descriptor, int kinds) {
    if (!resources_in_vfork_child())
        memcurve_agent_dismiss_helper();
    return NEXT(setns)(descriptor, kinds);
}

/* A child can be waited for in many ways, or in none. So a few are looked up whenever another starts, which keeps
 * those that have gone from piling up. Signal 0 only asks whether the process is there. */
static void forget_gone_children(void) {
    for (int checked = 0; checked < CHILDREN_CHECKED_AT_A_START && children.count; checked++) {
        pid_t *child = &children.pids[children.next_to_check++ % children.count];
        if (kill(*child, 0) != 0 && errno == ESRCH) {
            resources_remove(SITE_PROCESSES, (uintptr_t)*child);
            *child = children.pids[--children.count];
        }
    }
}

static void started(pid_t child) {
    if (!LOAD(agent->counting) || !agent_try_lock(&children.lock))
        return;
    int saved_errno = errno;
    /* A child of vfork comes here for each folder of the PATH that it tries. */
    if (!children.count || children.pids[children.count - 1] != child) {
        forget_gone_children();
        if (children.count < CHILDREN) {
            children.pids[children.count++] = child;
            resources_add(SITE_PROCESSES, (uintptr_t)child, CHANNEL_ITEM_WEIGHT);
        }
    }
    errno = saved_errno;
    agent_unlock(&children.lock);
}

EXPORT pid_t fork(void) {
    pid_t child = NEXT(fork)();
    if (child > 0)
        started(child);
    return child;
}

#define DEFINE_SPAWN(name)                                                                                             \
    EXPORT int name(pid_t *child, const char *program, const posix_spawn_file_actions_t *actions,                      \
                    const posix_spawnattr_t *attributes, char *const words[], char *const environment[]) {             \
        int status = NEXT(name)(child, program, actions, attributes, words, environment);                              \
        if (status == 0 && child)                                                                                      \
            started(*child);                                                                                           \
        return status;                                                                                                 \
    }

DEFINE_SPAWN(posix_spawn)
DEFINE_SPAWN(posix_spawnp)

/* Python's subprocess uses vfork, which no function can stand in front of. But until its exec the child runs on the
 * parent's stack and in its memory, and so can note the parent's line for it. */
static void before_exec(void) {
    if (LOAD(agent->counting) && resources_in_vfork_child())
        started(getpid());
}

EXPORT int execve(const char *program, char *const words[], char *const environment[]) {
    before_exec();
    return NEXT(execve)(program, words, environment);
}

EXPORT int execv(const char *program, char *const words[]) {
    before_exec();
    return NEXT(execv)(program, words);
}

EXPORT int execvp(const char *program, char *const words[]) {
    before_exec();
    return NEXT(execvp)(program, words);
}
