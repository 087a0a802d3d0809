/* A rank's call sites on disk: its frames, the stacks made of them, and each stack's live bytes over time. */
#ifndef MEMCURVE_STACKS_H
#define MEMCURVE_STACKS_H

#include "model/rank.h"
#include "store/writer.h"
#include "symbols/symbols.h"

typedef struct {
    Appender *frames, *stacks, *bytes;
    GHashTable *frame_ids;
    int stack_count;
} StackWriter;

StackWriter *stack_writer_new(const char *folder, int rank);
/* Returns the new stack's number. Native frames have only their module and offset. `process` may be NULL. */
int stack_writer_add(StackWriter *writer, const char *metric, const char *process, const Frame *frames, size_t count);
void stack_writer_note(StackWriter *writer, int stack, const double at[AXIS_COUNT], double bytes);
void stack_writer_flush(StackWriter *writer);
void stack_writer_free(StackWriter *writer);

/* Puts names into the rank's frames file, so that the folder can be read where the programs are not. */
bool stacks_symbolise(const char *folder, int rank, Symbols *symbols, GError **error);
/* Adds the rank's sites and peaks to it. Frames that still lack names, as after a kill, get them now. `known` is from
 * stack_set_new(). */
bool stacks_read(const char *folder, RankCurves *rank, Symbols *symbols, GHashTable *known, GError **error);

#endif
