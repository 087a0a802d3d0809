#include "model/peak.h"

#include <string.h>

static const char *const NAMES[PURPOSE_COUNT] = {
    [PURPOSE_UNKNOWN] = "other",
    [PURPOSE_PARAMETERS] = "parameters",
    [PURPOSE_GRADIENTS] = "gradients",
    [PURPOSE_OPTIMIZER] = "optimizer",
    [PURPOSE_ACTIVATIONS] = "activations",
    [PURPOSE_DATA] = "data",
    [PURPOSE_CODE] = "code",
    [PURPOSE_OTHER] = "other",
};

const char *purpose_name(Purpose purpose) {
    return NAMES[purpose];
}

Purpose purpose_from_name(const char *name) {
    for (Purpose purpose = PURPOSE_UNKNOWN + 1; purpose < PURPOSE_COUNT; purpose++)
        if (strcmp(name, NAMES[purpose]) == 0)
            return purpose;
    return PURPOSE_UNKNOWN;
}

static void stack_clear(gpointer recorded) {
    stack_unref(((RecordedStack *)recorded)->stack);
}

static void peak_clear(gpointer peak) {
    g_array_unref(((RecordedPeak *)peak)->stacks);
}

GArray *recorded_peaks_new(void) {
    GArray *peaks = g_array_new(FALSE, FALSE, sizeof(RecordedPeak));
    g_array_set_clear_func(peaks, peak_clear);
    return peaks;
}

void recorded_peaks_add(GArray *peaks, RecordedPeak peak) {
    peak.stacks = g_array_new(FALSE, FALSE, sizeof(RecordedStack));
    g_array_set_clear_func(peak.stacks, stack_clear);
    g_array_append_val(peaks, peak);
}

void recorded_peak_add_stack(RecordedPeak *peak, RecordedStack stack) {
    stack_ref(stack.stack);
    g_array_append_val(peak->stacks, stack);
}
