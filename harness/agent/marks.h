/* What marks.c offers the agent's own hooks, beside memcurve_agent_request(). */
#ifndef MEMCURVE_MARKS_H
#define MEMCURVE_MARKS_H

#include "agent.h"

/* Sets PyTorch's part of CHANNEL_POOL_COUNTER. The job sets the rest, as for Arrow. */
__attribute__((visibility("hidden"))) void marks_set_tensor_pool(int64_t bytes);
/* As memcurve_agent_read(), for a caller that has `marks_lock`. */
__attribute__((visibility("hidden"))) int64_t marks_read(const SlotState *state, const char *metric);

#endif
