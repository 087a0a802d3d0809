/* The lines that open descriptors. Each call is passed on as it came.
 *
 * dup2 and dup3 are left out: their caller picks the number, so they do not pile up. */
#undef _FORTIFY_SOURCE /* it would define some of these functions itself */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "resources.h"

/* What open and openat become in a program built with _FORTIFY_SOURCE. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int folder, const char *path, int flags);
int __openat64_2(int folder, const char *path, int flags);
/* NOLINTEND(bugprone-reserved-identifier) */

/* The functions that return a new descriptor: name, parameters, arguments. */
#define FOR_EACH_OPENER(DO)                                                                                            \
    DO(__open_2, (const char *path, int flags), (path, flags))                                                         \
    DO(__open64_2, (const char *path, int flags), (path, flags))                                                       \
    DO(__openat_2, (int folder, const char *path, int flags), (folder, path, flags))                                   \
    DO(__openat64_2, (int folder, const char *path, int flags), (folder, path, flags))                                 \
    DO(creat, (const char *path, mode_t mode), (path, mode))                                                           \
    DO(creat64, (const char *path, mode_t mode), (path, mode))                                                         \
    DO(mkstemp, (char *pattern), (pattern))                                                                            \
    DO(mkstemp64, (char *pattern), (pattern))                                                                          \
    DO(mkostemp, (char *pattern, int flags), (pattern, flags))                                                         \
    DO(mkostemp64, (char *pattern, int flags), (pattern, flags))                                                       \
    DO(dup, (int old), (old))                                                                                          \
    DO(socket, (int domain, int type, int protocol), (domain, type, protocol))                                         \
    DO(accept, (int listener, __SOCKADDR_ARG peer, socklen_t *length), (listener, peer, length))                       \
    DO(accept4, (int listener, __SOCKADDR_ARG peer, socklen_t *length, int flags), (listener, peer, length, flags))    \
    DO(eventfd, (unsigned count, int flags), (count, flags))                                                           \
    DO(epoll_create, (int size), (size))                                                                               \
    DO(epoll_create1, (int flags), (flags))                                                                            \
    DO(inotify_init, (void), ())                                                                                       \
    DO(inotify_init1, (int flags), (flags))                                                                            \
    DO(timerfd_create, (clockid_t clock, int flags), (clock, flags))                                                   \
    DO(memfd_create, (const char *name, unsigned flags), (name, flags))

/* Those that fill in `ends`. */
#define FOR_EACH_PAIR_OPENER(DO)                                                                                       \
    DO(pipe, (int ends[2]), (ends))                                                                                    \
    DO(pipe2, (int ends[2], int flags), (ends, flags))                                                                 \
    DO(socketpair, (int domain, int type, int protocol, int ends[2]), (domain, type, protocol, ends))

/* Those that return a stream. */
#define FOR_EACH_STREAM_OPENER(DO)                                                                                     \
    DO(fopen, (const char *path, const char *mode), (path, mode))                                                      \
    DO(fopen64, (const char *path, const char *mode), (path, mode))                                                    \
    DO(tmpfile, (void), ())                                                                                            \
    DO(tmpfile64, (void), ())

/* Those that take a mode after some flags. */
#define FOR_EACH_FILE_OPENER(DO)                                                                                       \
    DO(open, (const char *path, int flags, ...), (path, flags, mode))                                                  \
    DO(open64, (const char *path, int flags, ...), (path, flags, mode))                                                \
    DO(openat, (int folder, const char *path, int flags, ...), (folder, path, flags, mode))                            \
    DO(openat64, (int folder, const char *path, int flags, ...), (folder, path, flags, mode))

#define FOR_EACH_OTHER(DO) DO(fcntl) DO(fcntl64) DO(recvmsg) DO(opendir) DO(shm_open) DO(close) DO(fclose) DO(closedir)
#define FOR_EACH_LISTED(DO)                                                                                            \
    FOR_EACH_OPENER(DO) FOR_EACH_PAIR_OPENER(DO) FOR_EACH_STREAM_OPENER(DO) FOR_EACH_FILE_OPENER(DO)

#define DECLARE_LISTED(name, parameters, arguments) DECLARE_NEXT(name)
#define FIND_LISTED(name, parameters, arguments) FIND_NEXT_NOW(name)
FOR_EACH_LISTED(DECLARE_LISTED)
FOR_EACH_OTHER(DECLARE_NEXT)

__attribute__((constructor)) static void descriptors_start(void) {
    FOR_EACH_LISTED(FIND_LISTED)
    FOR_EACH_OTHER(FIND_NEXT_NOW)
    dlerror();
}

static int opened(int descriptor) {
    if (descriptor >= 0 && LOAD(agent->counting) && !resources_in_vfork_child())
        resources_add(SITE_DESCRIPTORS, (uintptr_t)descriptor, CHANNEL_ITEM_WEIGHT);
    return descriptor;
}

/* Before the kernel acts, or another thread could be given the same number first. */
static void closing(int descriptor) {
    if (resources_may_hold(SITE_DESCRIPTORS, (uintptr_t)descriptor) && !resources_in_vfork_child())
        resources_remove(SITE_DESCRIPTORS, (uintptr_t)descriptor);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own */
#define DEFINE_OPENER(name, parameters, arguments)                                                                     \
    EXPORT int name parameters {                                                                                       \
        return opened(NEXT(name) arguments);                                                                           \
    }

#define DEFINE_PAIR_OPENER(name, parameters, arguments)                                                                \
    EXPORT int name parameters {                                                                                       \
        int status = NEXT(name) arguments;                                                                             \
        for (int end = 0; end < 2 && status == 0; end++)                                                               \
            opened(ends[end]);                                                                                         \
        return status;                                                                                                 \
    }

#define DEFINE_STREAM_OPENER(name, parameters, arguments)                                                              \
    EXPORT FILE *name parameters {                                                                                     \
        FILE *stream = NEXT(name) arguments;                                                                           \
        if (stream)                                                                                                    \
            opened(descriptor_of(stream));                                                                             \
        return stream;                                                                                                 \
    }

#define DEFINE_FILE_OPENER(name, parameters, arguments)                                                                \
    EXPORT int name parameters {                                                                                       \
        va_list rest;                                                                                                  \
        va_start(rest, flags);                                                                                         \
        mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;                  \
        va_end(rest);                                                                                                  \
        return opened(NEXT(name) arguments);                                                                           \
    }

/* A command takes an integer, a pointer or nothing. All travel in one register, which is how libc reads them too. */
#define DEFINE_CONTROL(name)                                                                                           \
    EXPORT int name(int descriptor, int command, ...) {                                                                \
        va_list rest;                                                                                                  \
        va_start(rest, command);                                                                                       \
        void *argument = va_arg(rest, void *);                                                                         \
        va_end(rest);                                                                                                  \
        int result = NEXT(name)(descriptor, command, argument);                                                        \
        return command == F_DUPFD || command == F_DUPFD_CLOEXEC ? opened(result) : result;                             \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* A stream in memory has none, and fileno says so in errno. */
static int descriptor_of(FILE *stream) {
    int saved_errno = errno, descriptor = fileno(stream);
    errno = saved_errno;
    return descriptor;
}

FOR_EACH_OPENER(DEFINE_OPENER)
FOR_EACH_PAIR_OPENER(DEFINE_PAIR_OPENER)
FOR_EACH_STREAM_OPENER(DEFINE_STREAM_OPENER)
FOR_EACH_FILE_OPENER(DEFINE_FILE_OPENER)
DEFINE_CONTROL(fcntl)
DEFINE_CONTROL(fcntl64)

/* This is how a DataLoader's batches come from its workers. */
EXPORT ssize_t recvmsg(int connection, struct msghdr *message, int flags) {
    ssize_t bytes = NEXT(recvmsg)(connection, message, flags);
    for (struct cmsghdr *part = bytes >= 0 && message->msg_control ? CMSG_FIRSTHDR(message) : NULL; part;
         part = CMSG_NXTHDR(message, part)) {
        bool has_descriptors = part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS;
        for (size_t at = 0; has_descriptors && CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
            int descriptor = -1;
            memcpy(&descriptor, CMSG_DATA(part) + at, sizeof descriptor);
            opened(descriptor);
        }
    }
    return bytes;
}

EXPORT DIR *opendir(const char *path) {
    DIR *listing = NEXT(opendir)(path);
    if (listing)
        opened(dirfd(listing));
    return listing;
}

/* Before glibc 2.34 it is in librt, which a plug-in may have loaded out of our sight. */
EXPORT int shm_open(const char *name, int flags, mode_t mode) {
    if (!NEXT(shm_open))
        next_shm_open = dlsym(dlopen("librt.so.1", RTLD_LAZY), "shm_open");
    return opened(NEXT(shm_open)(name, flags, mode));
}

EXPORT int close(int descriptor) {
    closing(descriptor);
    return NEXT(close)(descriptor);
}

EXPORT int fclose(FILE *stream) {
    closing(descriptor_of(stream));
    return NEXT(fclose)(stream);
}

/* libc answers a null pointer with an error, and programs rely on that, although the header rules it out. */
EXPORT int closedir(DIR *listing) {
    DIR *volatile given = listing;
    if (given)
        closing(dirfd(listing));
    return NEXT(closedir)(listing);
}
