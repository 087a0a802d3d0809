/* Runs the Python package's tasks, the search for holders and the reading of pools, where the job cannot tell.
 *
 * A process with one thread keeps it that way: a second makes every lock dearer, and bars the way into a namespace. A
 * task then runs on that thread, at a mark or between two instructions, with signals held back, so nothing of the job's
 * runs meanwhile. A process with threads gets one more, the helper, on which no signal handler or tracer of the job's
 * ever runs. The helper sleeps until it is asked, and leaves before a fork or a change of namespace. */
#include "helper.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "memcurve.h"

enum { STACK_BYTES = 1 << 20, NS_IN_MS = 1000000, NS_IN_S = 1000000000 };

static void wait_while(uint32_t *word, uint32_t value, int64_t ns) {
    struct timespec time = {ns / NS_IN_S, ns % NS_IN_S};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, ns < 0 ? NULL : &time);
}

void helper_wait_while(uint32_t *word, uint32_t value, int64_t deadline_ns) {
    int saved_errno = errno;
    for (int64_t left_ns = 0; ACQUIRE(*word) == value && (left_ns = deadline_ns - agent_now_ns()) > 0;)
        wait_while(word, value, left_ns);
    errno = saved_errno;
}

void helper_wake(uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

static bool is_in_main_interpreter(void) {
    return py.PyInterpreterState_Get() == py.PyInterpreterState_Main();
}

/* Returns false with the job's exception set. A job that is short of memory or of frames is only left alone. */
static bool run_task(Task task, uint32_t reasons, long *answer) {
    PyObject *function = agent->helper.tasks[task];
    PyObject *result = function ? py.PyObject_CallFunction(function, "I", reasons) : NULL;
    *answer = result ? py.PyLong_AsLong(result) : 1;
    py.Py_DecRef(result);
    if (result || !function)
        return true;
    if (!py.PyErr_ExceptionMatches(*py.PyExc_MemoryError) && !py.PyErr_ExceptionMatches(*py.PyExc_RecursionError))
        return false;
    py.PyErr_Clear();
    return true;
}

/* Needs the GIL, and the thread must be aside. */
static bool serve(uint32_t reasons) {
    Helper *helper = &agent->helper;
    if (!agent_try_lock(&helper->is_serving))
        return true;
    long answer = 0;
    bool is_done = true;
    /* No hook is to hear of a task, nor slow it down. */
    if (py.PyThreadState_EnterTracing)
        py.PyThreadState_EnterTracing(py.PyThreadState_Get());
    if (reasons & ASKED_FOR_POOLS) {
        is_done = run_task(TASK_POOLS, reasons, &answer);
        STORE(helper->pools_due_ns, agent_now_ns() + answer * NS_IN_MS);
    }
    if (is_done && reasons & (ASKED_AT_STEP | ASKED_BETWEEN_STEPS | ASKED_AT_TURN)) {
        is_done = run_task(TASK_SEARCH, reasons, &answer);
        standstill_end();
        STORE(agent->rises.stride, (uint32_t)answer);
    }
    if (py.PyThreadState_LeaveTracing)
        py.PyThreadState_LeaveTracing(py.PyThreadState_Get());
    agent_unlock(&helper->is_serving);
    return is_done;
}

static bool serve_on_jobs_thread(uint32_t reasons) {
    if (py.PyErr_CheckSignals() != 0)
        return false;
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &mask);
    heap_set_aside(true);
    bool is_done = serve(reasons | (LOAD(agent->helper.job_has_threads) ? 0 : ASKED_ALONE));
    heap_set_aside(false);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return is_done;
}

static uint32_t take_reasons(Helper *helper) {
    return __atomic_exchange_n(&helper->reasons, 0, __ATOMIC_ACQ_REL);
}

static bool pools_are_due(const Helper *helper, uint32_t tick) {
    return LOAD(helper->tasks[TASK_POOLS]) && !marks_are_coming(tick) && agent_now_ns() >= LOAD(helper->pools_due_ns);
}

/* Pools may change with no allocation that the agent sees, so for them alone the helper wakes by itself. */
static int64_t longest_sleep_ns(const Helper *helper) {
    const int64_t least_ns = 4 * (int64_t)CHANNEL_TICK_MS * NS_IN_MS, ns = LOAD(helper->pools_due_ns) - agent_now_ns();
    return !LOAD(helper->tasks[TASK_POOLS]) ? -1 : ns > 0 ? ns : least_ns;
}

/* Whether the interpreter has only one other thread, which waits at its mark. */
static bool is_alone(uint32_t reasons) {
    void *second = py.PyThreadState_Next(hooks_first_thread());
    return reasons & (ASKED_AT_STEP | ASKED_AT_TURN) && !(second && py.PyThreadState_Next(second));
}

static void *run_helper(void *unused) {
    Helper *helper = &agent->helper;
    heap_set_aside(true);
    STORE(helper->thread_id, (pid_t)syscall(SYS_gettid));
    for (uint32_t reasons = 0; !(reasons & ASKED_TO_LEAVE);) {
        wait_while(&helper->reasons, 0, longest_sleep_ns(helper));
        reasons = take_reasons(helper) | (pools_are_due(helper, LOAD(agent_channel->tick)) ? ASKED_FOR_POOLS : 0);
        if (reasons && !(reasons & ASKED_TO_LEAVE)) {
            int state = py.PyGILState_Ensure();
            serve(reasons | (is_alone(reasons) ? ASKED_ALONE : 0));
            py.PyErr_Clear(); /* no handler runs here, so it is none of the job's */
            py.PyGILState_Release(state);
        }
        if (reasons & (ASKED_AT_STEP | ASKED_AT_TURN | ASKED_TO_LEAVE)) {
            ADD(helper->marks_served, 1);
            helper_wake(&helper->marks_served);
        }
    }
    return NULL;
}

static void start_helper(Helper *helper) {
    struct rlimit room;
    if (getrlimit(RLIMIT_AS, &room) == 0 && room.rlim_cur != RLIM_INFINITY)
        return; /* the thread's malloc arena would take 64 MiB of it */
    if (!agent_try_lock(&helper->thread_lock))
        return;
    pthread_attr_t attributes;
    if (!LOAD(helper->has_thread) && pthread_attr_init(&attributes) == 0) {
        sigset_t all, mask;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, &mask); /* the thread inherits this, and so takes no signal of the job's */
        pthread_attr_setstacksize(&attributes, STACK_BYTES);
        bool was_busy = thread_state.busy;
        thread_state.busy = true; /* no line of the job's is to blame for it */
        PUBLISH(helper->has_thread, pthread_create(&helper->thread, &attributes, run_helper, NULL) == 0);
        thread_state.busy = was_busy;
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
        pthread_attr_destroy(&attributes);
    }
    agent_unlock(&helper->thread_lock);
}

void helper_note_thread(void) {
    Helper *helper = &agent->helper;
    if (thread_state.busy || !LOAD(agent->memory))
        return;
    int saved_errno = errno;
    STORE(helper->job_has_threads, true);
    if (!LOAD(helper->has_thread) && (LOAD(helper->tasks[TASK_SEARCH]) || LOAD(helper->tasks[TASK_POOLS])))
        start_helper(helper);
    errno = saved_errno;
}

static void ask_helper(Helper *helper, uint32_t reasons) {
    __atomic_or_fetch(&helper->reasons, reasons, __ATOMIC_ACQ_REL);
    helper_wake(&helper->reasons);
}

void memcurve_agent_dismiss_helper(void) {
    Helper *helper = &agent->helper;
    if (!ACQUIRE(helper->has_thread) || thread_state.is_aside || !agent_try_lock(&helper->thread_lock))
        return;
    int saved_errno = errno;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LONGEST_WAIT_NS / NS_IN_S;
    ask_helper(helper, ASKED_TO_LEAVE);
    if (LOAD(helper->has_thread) && pthread_timedjoin_np(helper->thread, NULL, &deadline) == 0) {
        /* The kernel counts a thread for a moment after it can be joined. */
        while (syscall(SYS_tgkill, getpid(), LOAD(helper->thread_id), 0) == 0 && time(NULL) <= deadline.tv_sec)
            sched_yield();
        take_reasons(helper);
    }
    STORE(helper->has_thread, false);
    agent_unlock(&helper->thread_lock);
    errno = saved_errno;
}

void memcurve_agent_recall_helper(void) {
    STORE(agent->helper.job_has_threads, false);
    if (memcurve_agent_read("threads") != 1)
        helper_note_thread();
}

/* The interpreter calls this on the main thread. A forked child inherits the call, but not its reasons. */
static int serve_as_asked(void *unused) {
    Helper *helper = &agent->helper;
    agent_unlock(&helper->is_call_pending);
    if (ACQUIRE(helper->has_thread) || thread_state.is_aside || !is_in_main_interpreter())
        return 0;
    uint32_t reasons = take_reasons(helper) & ~(uint32_t)ASKED_TO_LEAVE;
    return !reasons || serve_on_jobs_thread(reasons) ? 0 : -1;
}

void helper_consider(uint32_t tick) {
    Helper *helper = &agent->helper;
    if (thread_state.busy || thread_state.is_aside)
        return;
    STORE(helper->seen_tick, tick);
    int saved_errno = errno;
    uint32_t reasons = pools_are_due(helper, tick) ? ASKED_FOR_POOLS : 0;
    reasons |= LOAD(helper->tasks[TASK_SEARCH]) && !marks_are_coming(tick) ? rises_between_steps(tick) : 0;
    if (reasons)
        ask_helper(helper, reasons);
    if (reasons && !ACQUIRE(helper->has_thread) && agent_try_lock(&helper->is_call_pending) &&
        (!py.Py_IsInitialized() || py.Py_AddPendingCall(serve_as_asked, NULL) != 0))
        agent_unlock(&helper->is_call_pending);
    errno = saved_errno;
}

/* The job stands still at its mark meanwhile, since that is where its objects are to be compared. */
static void wait_for_helper(Helper *helper, uint32_t reasons) {
    void *state = py.PyEval_SaveThread();
    uint32_t served = ACQUIRE(helper->marks_served);
    ask_helper(helper, reasons);
    helper_wait_while(&helper->marks_served, served, agent_now_ns() + LONGEST_WAIT_NS);
    py.PyEval_RestoreThread(state);
}

void memcurve_agent_mark(int request, const char *name, int64_t count) {
    memcurve_agent_request(request, name, NULL, count);
    Helper *helper = &agent->helper;
    if (!LOAD(helper->tasks[TASK_SEARCH]) || thread_state.busy || thread_state.is_aside)
        return;
    uint32_t reasons = request == MEMCURVE_REQUEST_STEP ? rises_at_step() : rises_at_turn();
    if (reasons && ACQUIRE(helper->has_thread))
        wait_for_helper(helper, reasons);
    else if (reasons)
        serve_on_jobs_thread(reasons); /* ctypes passes on the exception that it may leave */
}

void memcurve_agent_set_task(Task task, PyObject *function) {
    if (!LOAD(agent->memory) || !python_api_find() || !py.PyInterpreterState_Get || !is_in_main_interpreter())
        return;
    Helper *helper = &agent->helper;
    py.Py_IncRef(function); /* for good, since the helper may be about to call it */
    if (task == TASK_SEARCH)
        rises_start();
    STORE(helper->tasks[task], function);
    STORE(helper->has_tasks, helper->tasks[TASK_SEARCH] || helper->tasks[TASK_POOLS]);
    if (function && (task == TASK_POOLS || memcurve_agent_read("threads") != 1))
        helper_note_thread();
    helper_wake(&helper->reasons);
}
