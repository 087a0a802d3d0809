#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "trainer.h"

double expected_on_heap(size_t bytes) {
    void *block = calloc(1, bytes);
    double usable = (double)malloc_usable_size(block);
    free(block);
    return usable;
}

double expected_on_device(long values) {
    return ceil((double)values * sizeof(float) / ALLOCATOR_GRAIN) * ALLOCATOR_GRAIN;
}

static void describe_number(const char *key, double number) {
    char text[32];
    snprintf(text, sizeof text, "%.0f", number);
    memcurve_describe(key, text);
}

void expected_at_line(int line) {
    static bool is_described; /* a fact that changes is written out again, and this is called in every step */
    if (!is_described)
        describe_number("expected.line", line);
    is_described = true;
}

void trainer_expect(const Trainer *trainer, bool leaks, Expectation expected) {
    memcurve_describe("expected.verdict", leaks ? "fail" : "pass");
    if (expected.metric)
        memcurve_describe("expected.metric", expected.metric);
    if (!leaks)
        return;
    memcurve_describe("expected.ranks", expected.is_on_rank_0_only ? "0" : "all");
    memcurve_describe("expected.site", expected.has_no_site ? "none" : "own");
    if (expected.phase)
        memcurve_describe("expected.phase", expected.phase);
    if (expected.stretch)
        memcurve_describe("expected.stretch", expected.stretch);
    if (expected.peak_bytes > 0) {
        describe_number("expected.peak_bytes", expected.peak_bytes);
        memcurve_describe("expected.role", role_name(expected.role));
        memcurve_describe("expected.owner", expected.is_not_largest ? "any" : "largest");
    }
    double rate = expected.per_step + expected.per_epoch + expected.per_second;
    if (rate > 0) {
        describe_number("expected.rate", rate);
        memcurve_describe("expected.per", expected.per_step > 0 ? "step" : expected.per_epoch > 0 ? "epoch" : "s");
    }
    if (expected.fatal_epoch && expected.fatal_epoch <= trainer->epochs)
        describe_number("expected.fatal_epoch", expected.fatal_epoch);
}
