"""Jobs that leak, and print whatever they can notice of the search: `wary.py NAME FOLDER [threaded] [unmarked]`."""

import _thread
import ctypes
import functools
import gc
import os
import signal
import sys
import time
import weakref

import memcurve

LEAST_STEPS = 300
EVENTS = os.path.join(sys.argv[2], "events", "rank-0.csv")
kept = []


def is_found():
    if not os.path.exists(EVENTS):
        return False
    with open(EVENTS) as events:
        return "retained_at" in events.read()


def step():
    alias = kept
    alias.append(b"x" * (50_000 + len(kept)))  # retains
    if "unmarked" in sys.argv:
        time.sleep(0.005)
    else:
        memcurve.step()


def steps():
    while len(kept) < LEAST_STEPS or not is_found():
        yield
        time.sleep(0.001)


def state():
    settings = sys.gettrace(), sys.getprofile(), gc.isenabled(), gc.get_threshold(), sys.getswitchinterval()
    return (*settings, len(sys.modules), len(sys.path_importer_cache), signal.pthread_sigmask(signal.SIG_BLOCK, []))


def interpreter():
    """Its state is read by the job's own loop, by a signal handler and by any other thread."""
    first, seen = state(), set()

    def look(*_):
        seen.add(state()[:-1] == first[:-1])

    def keep_looking():
        while True:
            look()
            time.sleep(0.0005)

    if "threaded" in sys.argv:
        _thread.start_new_thread(keep_looking, ())
    signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
    for _ in steps():
        step()
        seen.add(state() == first)
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(seen)


def deadlines():
    """A handler raises within the step, in turn each kind of exception that our own code has reason to catch."""
    kinds, raised, caught = (TimeoutError, RuntimeError, AttributeError, KeyError, Exception), [], 0

    def expire(kind, number, frame):
        del number, frame
        raised.append(kind)
        raise kind("late")

    if "threaded" in sys.argv:
        _thread.start_new_thread(time.sleep, (999,))
    for number, _ in enumerate(steps()):
        signal.signal(signal.SIGALRM, functools.partial(expire, kinds[number % len(kinds)]))
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.0003)
            step()
            while len(raised) == number:
                time.sleep(0.001)
        except kinds:
            caught += 1
    print(len(raised) - caught, "swallowed")


def in_a_listener():
    """The same for the code of an adapter, which runs on the job's thread and cannot hold signals back."""

    class Once:
        def __call__(self, *_):
            signal.signal(signal.SIGUSR1, signal.SIG_DFL)
            raise RuntimeError("preempted")

    def interrupt(_):
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(_thread.get_ident()), ctypes.py_object(TimeoutError))
        time.sleep(0.01)

    signal.signal(signal.SIGUSR1, Once())
    for listener in (lambda _: signal.raise_signal(signal.SIGUSR1), interrupt):
        memcurve._marks.marks.listen("a test", listener)
        try:
            memcurve.step()
        except Exception as error:
            print(type(error).__name__)
        memcurve._marks.marks.forget(listener)


def near_the_limit():
    """It is found higher up, so that its lines are still being watched when it has only one frame to spare."""

    def descend(depth):
        if depth:
            return descend(depth - 1)
        return kept.append(b"x" * (50_000 + len(kept)))

    deepest = sys.getrecursionlimit()
    while True:
        try:
            descend(deepest)
            break
        except RecursionError:
            deepest -= 1
    for _ in steps():
        descend(deepest)
        memcurve.step()
    print("unharmed")


class Dropped(list):
    pass


class Box:
    pass


def finalizers():
    """The holder itself is replaced all the time, and another thread drops an object whenever it runs."""
    box, late = Box(), []
    box.items = Dropped()

    def keep_dropping():
        while True:
            box.other = Box()
            other = weakref.ref(box.other)
            time.sleep(0.0002)
            box.other = None
            late.extend(["thread"] * (other() is not None))

    if "threaded" in sys.argv:
        _thread.start_new_thread(keep_dropping, ())
    for number in range(2 * LEAST_STEPS):
        box.items.append(b"x" * (50_000 + number))
        old = weakref.ref(box.items)
        late.extend(["holder"] * (setattr(box, "items", Dropped(box.items)) or old() is not None))
        memcurve.step()
        time.sleep(0.001)
    print(late)


def resizes():
    """NumPy refuses an array that has one reference too many. With `lost`, no object holds the growth."""
    numpy, refused = __import__("numpy"), []

    def resize_while(going):
        box, array = Box(), numpy.ones(4)
        for _ in going:
            box.view = array[:2]
            try:
                array.resize(setattr(box, "view", None) or len(array) % 9 + 4)
            except ValueError:
                refused.append(1)

    def lose():
        for _ in range(2 * LEAST_STEPS):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(b"x" * (50_000 + len(kept))))
            yield memcurve.step()

    if "threaded" in sys.argv:
        _thread.start_new_thread(resize_while, (iter(lambda: time.sleep(0.0002), 0),))
    resize_while(lose() if "lost" in sys.argv else (step() for _ in steps()))
    print(len(refused), "refused")


def idle_threads():
    def wait(lock):
        lock.acquire()

    held = _thread.allocate_lock()
    held.acquire()
    _thread.stack_size(1 << 16)
    for _ in range(2000):
        _thread.start_new_thread(wait, (held,))
    for _ in steps():
        step()
    (watch,) = (one for one in gc.get_objects() if type(one) is memcurve.holders.watch.Watch)
    print(watch.inquiry.budget.longest_s, flush=True)
    os._exit(0)


globals()[sys.argv[1]]()
