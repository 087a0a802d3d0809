/* One rank on the CPU backend, for Criterion, which runs each test in a process of its own. */
#ifndef TRAINER_TESTS_FIXTURE_H
#define TRAINER_TESTS_FIXTURE_H

#include <criterion/criterion.h>

#include "trainer.h"

static Runtime runtime;

static void open_runtime(void) {
    Fault fallback;
    trainer_start_mpi();
    cr_assert(backend_open(&runtime.backend, "cpu", 0, &fallback), "%s", runtime.backend.fault.message);
}

static void close_runtime(void) {
    runtime_close(&runtime);
    MPI_Finalize();
}

#endif
