#include <string.h>

#include "fixture.h"

#define MIB ((size_t)1 << 20)

TestSuite(allocator, .init = open_runtime, .fini = close_runtime);

Test(allocator, sizes_blocks_and_segments_as_pytorch_does) {
    const struct {
        size_t request, allocated, reserved;
    } cases[] = {
        {1, 512, 2 * MIB},
        {513, 1024, 2 * MIB},
        {MIB, MIB, 2 * MIB},
        {MIB + 1, MIB + 512, 20 * MIB},
        {10 * MIB, 10 * MIB, 10 * MIB},
        {10 * MIB + 1, 10 * MIB + 512, 12 * MIB},
        {11 * MIB, 12 * MIB, 12 * MIB}, /* a remainder of 1 MiB is not worth a split */
    };
    Allocator *allocator = runtime_allocator(&runtime, 0);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        Block *block = allocator_take(allocator, cases[i].request);
        cr_expect_eq(allocator->allocated_bytes, cases[i].allocated, "case %zu", i);
        allocator_give_back(allocator, block);
        cr_expect_eq(allocator->reserved_bytes, cases[i].reserved, "case %zu", i);
        allocator_empty_cache(allocator);
        cr_expect_eq(allocator->reserved_bytes, 0);
    }
}

Test(allocator, takes_the_best_fit_and_merges_neighbours) {
    Allocator *allocator = runtime_allocator(&runtime, 0);
    Block *wide = allocator_take(allocator, 8192), *wall = allocator_take(allocator, 512);
    Block *narrow = allocator_take(allocator, 2048);
    allocator_take(allocator, 512);
    char *wide_memory = wide->memory, *narrow_memory = narrow->memory;
    allocator_give_back(allocator, narrow);
    allocator_give_back(allocator, wide);
    Block *fit = allocator_take(allocator, 1024);
    cr_expect_eq(fit->memory, narrow_memory);
    allocator_give_back(allocator, fit);
    allocator_give_back(allocator, wall);
    cr_expect_eq(allocator_take(allocator, 8192 + 512 + 2048)->memory, wide_memory);
}

Test(allocator, empties_its_cache_before_it_runs_out) {
    runtime.capacity_bytes = 21 * MIB;
    Allocator *allocator = runtime_allocator(&runtime, 0);
    allocator_give_back(allocator, allocator_take(allocator, 2 * MIB));
    cr_assert_not_null(allocator_take(allocator, 512));
    cr_expect_eq(allocator->reserved_bytes, 2 * MIB);
    cr_expect_null(allocator_take(allocator, 2 * MIB));
    cr_expect_eq(runtime.backend.fault.kind, FAULT_OUT_OF_MEMORY);
    cr_expect_not_null(strstr(runtime.backend.fault.message, "out of memory on device 0"));
}
