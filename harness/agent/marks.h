/* What marks.c and counters.c offer the agent's own hooks, beside memcurve_agent_request(). */
#ifndef MEMCURVE_MARKS_H
#define MEMCURVE_MARKS_H

#include "agent.h"

#pragma GCC visibility push(hidden)

/* As memcurve_agent_read(), for a caller that has `marks_lock`. */
int64_t marks_read(const SlotState *state, const char *metric);
/* The name's index in a table of `stride`-byte entries, added if new; -1 if the table is full. Needs `marks_lock`. */
int marks_intern(void *table, size_t stride, uint32_t *count, uint32_t capacity, const char *name);

/* A counter is known by its index, and -1 is none. The thread must not be `busy`, except to find one. */
int counters_find(const SlotState *state, const char *name);
int counters_open(AgentMemory *memory, const char *name);
void counters_set(AgentMemory *memory, int counter, CounterPart part, int64_t value);
void counters_add_block(AgentMemory *memory, int counter, const void *start, int64_t bytes);

#pragma GCC visibility pop

#endif
