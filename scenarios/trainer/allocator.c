#include "allocator.h"

#include <stdio.h>
#include <stdlib.h>

#include "memcurve.h"

enum {
    MIB = 1 << 20,

    SMALL_REQUEST = MIB,
    SMALL_SEGMENT = 2 * MIB,
    MEDIUM_REQUEST = 10 * MIB,
    MEDIUM_SEGMENT = 20 * MIB,
    LARGE_GRAIN = 2 * MIB,
};

static size_t round_up(size_t bytes, size_t grain) {
    return (bytes + grain - 1) / grain * grain;
}

static void publish(const Allocator *allocator) {
    memcurve_counter(allocator->allocated_metric, (int64_t)allocator->allocated_bytes);
    memcurve_counter(allocator->reserved_metric, (int64_t)allocator->reserved_bytes);
}

bool allocator_init(Allocator *allocator, Backend *backend, int device, size_t capacity_bytes) {
    *allocator = (Allocator){.backend = backend, .device = device};
    if (!backend->table->capacity(backend, device, &allocator->capacity_bytes))
        return false;
    if (capacity_bytes && capacity_bytes < allocator->capacity_bytes)
        allocator->capacity_bytes = capacity_bytes;
    snprintf(allocator->allocated_metric, sizeof allocator->allocated_metric, "device%d.allocated", device);
    snprintf(allocator->reserved_metric, sizeof allocator->reserved_metric, "device%d.reserved", device);
    char key[32], value[32];
    snprintf(key, sizeof key, "device%d.capacity", device);
    snprintf(value, sizeof value, "%zu", allocator->capacity_bytes);
    memcurve_describe(key, value);
    return true;
}

static void enlist(Allocator *allocator, Block *block) {
    block->next_free = allocator->free_blocks;
    allocator->free_blocks = block;
}

static void unlist(Allocator *allocator, const Block *block) {
    Block **link = &allocator->free_blocks;
    while (*link && *link != block)
        link = &(*link)->next_free;
    *link = block->next_free;
}

/* Ties go by the list's order and not by address, which would differ from run to run. */
static Block *take_best_fit(Allocator *allocator, size_t bytes) {
    Block *best = NULL;
    for (Block *block = allocator->free_blocks; block; block = block->next_free)
        if (block->small_pool == (bytes <= SMALL_REQUEST) && block->bytes >= bytes &&
            (!best || block->bytes < best->bytes))
            best = block;
    if (best)
        unlist(allocator, best);
    return best;
}

static Block *new_block(Allocator *allocator, Block content) {
    Block *block = malloc(sizeof *block);
    if (block)
        *block = content;
    else
        fault_set(&allocator->backend->fault, FAULT_FAILED, "out of host memory");
    return block;
}

static Block *new_segment(Allocator *allocator, size_t request) {
    Backend *backend = allocator->backend;
    size_t bytes = request <= SMALL_REQUEST   ? SMALL_SEGMENT
                   : request < MEDIUM_REQUEST ? MEDIUM_SEGMENT
                                              : round_up(request, LARGE_GRAIN);
    if (bytes > allocator->capacity_bytes - allocator->reserved_bytes)
        return NULL;
    Block *block = new_block(allocator, (Block){.bytes = bytes, .small_pool = request <= SMALL_REQUEST});
    if (!block || !backend->table->allocate(backend, allocator->device, bytes, (void **)&block->memory)) {
        if (backend->fault.kind == FAULT_OUT_OF_MEMORY)
            backend->fault = (Fault){0}; /* the caller tries again, then tells the whole story */
        free(block);
        return NULL;
    }
    allocator->reserved_bytes += bytes;
    return block;
}

static void split(Allocator *allocator, Block *block, size_t bytes) {
    size_t spare = block->bytes - bytes;
    if (block->small_pool ? spare < ALLOCATOR_GRAIN : spare <= SMALL_REQUEST)
        return;
    Block *rest = new_block(allocator, (Block){.memory = block->memory + bytes,
                                               .bytes = spare,
                                               .small_pool = block->small_pool,
                                               .before = block,
                                               .after = block->after});
    if (!rest)
        return;
    if (block->after)
        block->after->before = rest;
    block->after = rest;
    block->bytes = bytes;
    enlist(allocator, rest);
}

/* What memcurve's Python package says for a job whose framework runs out of device memory. */
static void report_death(const Allocator *allocator, size_t bytes) {
    char text[96];
    snprintf(text, sizeof text, "device-memory asked=%zu free=%zu", bytes,
             (size_t)(allocator->reserved_bytes - allocator->allocated_bytes));
    memcurve_send_(MEMCURVE_REQUEST_EVENT, "death", text, 0);
}

Block *allocator_take(Allocator *allocator, size_t bytes) {
    if (allocator->backend->fault.kind != FAULT_NONE)
        return NULL;
    bytes = round_up(bytes ? bytes : 1, ALLOCATOR_GRAIN);
    Block *block = take_best_fit(allocator, bytes);
    if (!block)
        block = new_segment(allocator, bytes);
    if (!block) {
        allocator_empty_cache(allocator);
        block = new_segment(allocator, bytes);
    }
    if (!block) {
        fault_set(&allocator->backend->fault, FAULT_OUT_OF_MEMORY,
                  "out of memory on device %d: asked for %.2f MiB, with %.2f MiB allocated and %.2f MiB reserved of "
                  "%.2f MiB",
                  allocator->device, (double)bytes / MIB, (double)allocator->allocated_bytes / MIB,
                  (double)allocator->reserved_bytes / MIB, (double)allocator->capacity_bytes / MIB);
        report_death(allocator, bytes);
        return NULL;
    }
    split(allocator, block, bytes);
    block->in_use = true;
    allocator->allocated_bytes += block->bytes;
    memcurve_allocated(allocator->allocated_metric, block->memory, block->bytes);
    publish(allocator);
    return block;
}

static void absorb_next(Block *block) {
    Block *next = block->after;
    block->bytes += next->bytes;
    block->after = next->after;
    if (block->after)
        block->after->before = block;
    free(next);
}

void allocator_give_back(Allocator *allocator, Block *block) {
    memcurve_released(block->memory);
    block->in_use = false;
    allocator->allocated_bytes -= block->bytes;
    if (block->after && !block->after->in_use) {
        unlist(allocator, block->after);
        absorb_next(block);
    }
    if (block->before && !block->before->in_use)
        absorb_next(block->before);
    else
        enlist(allocator, block);
    publish(allocator);
}

void allocator_empty_cache(Allocator *allocator) {
    Backend *backend = allocator->backend;
    for (Block **link = &allocator->free_blocks; *link;) {
        Block *block = *link;
        if (block->before || block->after) {
            link = &block->next_free;
            continue;
        }
        *link = block->next_free;
        backend->table->release(backend, allocator->device, block->memory, block->bytes);
        allocator->reserved_bytes -= block->bytes;
        free(block);
    }
    publish(allocator);
}
