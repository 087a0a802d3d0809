/* What the machine, or the container, allows a job. */
#ifndef MEMCURVE_MACHINE_H
#define MEMCURVE_MACHINE_H

#include <stdint.h>
#include <sys/types.h>

/* The tightest limit of the process's cgroup and those above it, or else the RAM. */
int64_t machine_memory_bytes(pid_t pid);
/* How often the kernel has killed for memory in the process's cgroup; -1 if it does not say. */
int64_t machine_oom_kills(pid_t pid);
/* "2 x MODEL" */
char *machine_processor(void);
/* -1 if there is none, or it cannot be read. */
int64_t machine_descriptor_limit(pid_t pid);

#endif
