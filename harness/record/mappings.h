/* Which kind of mapping a process's growth is in. From outside, that is all that can be told of it. */
#ifndef MEMCURVE_RECORD_MAPPINGS_H
#define MEMCURVE_RECORD_MAPPINGS_H

#include <sys/types.h>

#include "model/process.h"

typedef struct Mappings Mappings;

Mappings *mappings_new(void);
void mappings_free(Mappings *mappings);
/* Lists them, at 6 ms for each resident GiB. Returns the kind that has gained most since the last listing, with the
 * metric that counts it in `role`; or NULL. */
char *mappings_update(Mappings *mappings, pid_t pid, Role *role);

#endif
