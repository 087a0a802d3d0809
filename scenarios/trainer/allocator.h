/* A caching allocator for one device, by PyTorch's rules. It reports `deviceN.allocated` and `deviceN.reserved`. */
#ifndef TRAINER_ALLOCATOR_H
#define TRAINER_ALLOCATOR_H

#include "backend.h"

enum { ALLOCATOR_GRAIN = 512 };

/* A piece of a segment. Its neighbours lie next to it in the same segment. */
typedef struct Block {
    char *memory;
    size_t bytes;
    bool in_use, small_pool;
    struct Block *before, *after;
    struct Block *next_free;
} Block;

typedef struct {
    Backend *backend;
    int device;
    size_t capacity_bytes, allocated_bytes, reserved_bytes;
    Block *free_blocks;
    char allocated_metric[32], reserved_metric[32];
} Allocator;

/* A capacity of 0 means the device's own. */
bool allocator_init(Allocator *allocator, Backend *backend, int device, size_t capacity_bytes);
/* Returns NULL with the backend's fault set, to FAULT_OUT_OF_MEMORY when emptying the cache did not help. */
Block *allocator_take(Allocator *allocator, size_t bytes);
void allocator_give_back(Allocator *allocator, Block *block);
/* Returns every wholly free segment to the device. */
void allocator_empty_cache(Allocator *allocator);

#endif
