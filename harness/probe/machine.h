/* What the machine, or the container, allows a job. */
#ifndef MEMCURVE_MACHINE_H
#define MEMCURVE_MACHINE_H

#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

typedef struct {
    int64_t size, used; /* bytes; -1 where there is no /dev/shm */
} MachineShm;

int64_t machine_ram_bytes(void);
/* What is in use, without the file cache: of the host's memory, or of the container's where `of_bytes` is less. */
int64_t machine_used_bytes(int64_t of_bytes);
/* The tightest limit of the process's cgroup and those above it, or else the RAM. */
int64_t machine_memory_bytes(pid_t pid);
/* How many more threads and processes those cgroups allow; -1 for any number. */
int64_t machine_tasks_left(pid_t pid);
/* How often the kernel has killed for memory in the process's cgroup; -1 if it does not say. */
int64_t machine_oom_kills(pid_t pid);
/* The same for the whole machine. */
int64_t machine_all_oom_kills(void);
MachineShm machine_shm(void);
/* "2 x MODEL" */
char *machine_processor(void);
/* The soft limit on a resource such as RLIMIT_AS. -1 if there is none, it does not bind, or it cannot be read. */
int64_t machine_limit(pid_t pid, __rlimit_resource_t resource);

#endif
