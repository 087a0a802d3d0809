/* A healthy control: the dataset is a mapped file, read from end to end (huggingface/datasets#4883).
 *
 * Resident memory climbs all through the run, but in host.file, which the kernel can take back. It passes. */
#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "engine.h"

enum { MAX_BATCHES = 1024, RECORD_BYTES = 64 << 10, INPUT_VALUES = TRAINER_BATCH_ROWS * DATA_FEATURES };

typedef struct {
    const char *records;
    int64_t count;
} Dataset;

/* On a disk, since the pages of a file in memory cannot be taken back and would rightly count as growth. */
static int open_scratch_file(void) {
    const char *const folders[] = {getenv("TMPDIR"), "/var/tmp", "."};
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
        char path[PATH_MAX];
        struct statfs system;
        if (!folders[i] || statfs(folders[i], &system) != 0 || system.f_type == TMPFS_MAGIC)
            continue;
        snprintf(path, sizeof path, "%s/memcurve-dataset-XXXXXX", folders[i]);
        int file = mkstemp(path);
        if (file >= 0 && unlink(path) == 0)
            return file;
    }
    return -1;
}

static bool map_dataset(Trainer *trainer, Dataset *dataset) {
    Backend *backend = &trainer->runtime.backend;
    int file = open_scratch_file();
    if (file < 0)
        return fault_set(&backend->fault, FAULT_UNAVAILABLE,
                         "no folder on a disk can be written to; set TMPDIR to one");
    float record[RECORD_BYTES / sizeof(float)] = {0};
    bool written = true;
    for (int64_t index = 0; written && index < dataset->count; index++) {
        data_generate(trainer->seed, backend->rank, index, TRAINER_BATCH_ROWS, record, record + INPUT_VALUES);
        written = write(file, record, sizeof record) == sizeof record;
    }
    dataset->records =
        written ? mmap(NULL, dataset->count * sizeof record, PROT_READ, MAP_SHARED, file, 0) : MAP_FAILED;
    if (dataset->records == MAP_FAILED)
        fault_set(&backend->fault, FAULT_FAILED, "cannot write the dataset: %s", strerror(errno));
    close(file);
    return dataset->records != MAP_FAILED;
}

static Batch next_batch(Engine *engine, void *state) {
    const Dataset *dataset = state;
    const float *record = (const float *)(dataset->records + engine->trainer->step % dataset->count * RECORD_BYTES);
    return data_upload(&engine->trainer->runtime, TRAINER_BATCH_ROWS, record, record + INPUT_VALUES);
}

static void train(Trainer *trainer) {
    trainer_expect(trainer, false, (Expectation){.metric = "host.file"});
    Dataset dataset = {.count = trainer->steps < MAX_BATCHES ? trainer->steps : MAX_BATCHES};
    if (!map_dataset(trainer, &dataset))
        return;
    Model model;
    model_init(&model, &trainer->runtime, trainer->seed);
    engine_run_all(&(Engine){.trainer = trainer, .model = &model, .next_batch = next_batch, .data = &dataset});
    model_release(&model);
    munmap((void *)dataset.records, dataset.count * RECORD_BYTES);
}

int main(int argc, char **argv) {
    return trainer_main(argc, argv, train);
}
