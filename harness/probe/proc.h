/* One process, as /proc shows it. What cannot be read is false, NULL or -1, and never zero. */
#ifndef MEMCURVE_PROC_H
#define MEMCURVE_PROC_H

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "agent/protocol.h"

typedef struct {
    pid_t parent;
    guint64 start_ticks; /* with the id, this names a process for good */
    guint64 image;       /* changes when it runs another program */
    guint64 processor_ticks, faults;
    guint64 arguments_start, arguments_end; /* addresses; 0 where they are not shown */
    bool has_exited, waits_for_disk, has_terminal;
    char name[17];
} ProcStat;

typedef struct {
    guint64 start, end, offset;
    const char *path; /* interned */
} ProcMapping;

/* One mapping of any kind. */
typedef struct {
    guint64 start, end;
    const char *name; /* a path, a word in brackets, or empty */
    Resident resident;
} ProcRegion;

/* Bytes of address space, as RLIMIT_AS and RLIMIT_DATA count them. */
typedef struct {
    int64_t whole, data;
} ProcExtent;

/* A small file, whole, with a NUL after it. */
bool proc_read_file(const char *path, char *text, size_t room);
bool proc_stat(pid_t pid, ProcStat *stat);
/* The number after `label` in such a file's text, times `unit`; or -1. */
int64_t proc_field(const char *text, const char *label, int64_t unit);
/* Counts a shared page in full. It is cheap at any size, unless proc_resident_is_dear(). */
Resident proc_resident(pid_t pid);
/* gVisor gives only the sum of all kinds of resident memory, so there the kinds are added up from the mappings. */
bool proc_resident_is_dear(void);
ProcExtent proc_extent(pid_t pid);
/* Its command line, of which a daemon may have made a title. It is empty if that cannot be read. */
GStrv proc_arguments(pid_t pid);
/* Sorts each mapping's figure under `label` in /proc/PID/smaps into the kinds of memory. */
bool proc_regions(pid_t pid, const char *label, void (*visit)(void *context, const ProcRegion *region), void *context);
/* Divides each page among the processes that share it, at 6 ms for each resident GiB. `undivided_anon` is from the
 * same pass over the pages. */
Resident proc_proportional(pid_t pid, int64_t *undivided_anon);
int64_t proc_descriptors(pid_t pid);
/* As the process was started with it. */
GStrv proc_environment(pid_t pid);
/* ProcMapping: the executable and read-only mappings of files, and those of devices and of our memfds. */
GArray *proc_mappings(pid_t pid);
/* The measure of what a reading costs. By the clock it would seem dear on a busy machine, and a short run would get too
 * few. */
double proc_own_processor_s(void);

#endif
