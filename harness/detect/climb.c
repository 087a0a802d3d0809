/* A leak that begins in the last part of a stretch. */
#include <math.h>

#include "detect/trend.h"

/* What the moves between readings gain, without the largest few. */
static double gain_beyond_jumps(const Reading *first, const Reading *last) {
    double largest[MAX_ONE_OFF_JUMPS] = {0}, gain = last->mean - first->mean;
    for (const Reading *reading = first; reading < last; reading++) {
        double move = reading[1].mean - reading->mean;
        for (int i = 0; i < MAX_ONE_OFF_JUMPS; i++) {
            double smaller = MIN(move, largest[i]);
            largest[i] = MAX(move, largest[i]);
            move = smaller;
        }
    }
    for (int i = 0; i < MAX_ONE_OFF_JUMPS; i++)
        gain -= largest[i];
    return gain;
}

Climb rule_late_climb(const Series *series, const Noise *noise) {
    const Reading *readings = series->readings, *last = readings + series->count - 1, *first = last, *top = last;
    double ceiling = -INFINITY, needed = CLIMB_WANDERS * noise->wander;
    for (size_t i = series_before(series, series_at(series, noise->warm_up));
         readings[i].x < series_at(series, CLIMB_FROM); i++)
        ceiling = MAX(ceiling, readings[i].high);
    double gain = last->mean - ceiling;
    if (!(gain > needed && isfinite(gain))) {
        TRACE(noise->trace, "late climb: no; it ends %s above its highest in the first %.0f%% (needs over %s)",
              amount_text(noise, MAX(gain, 0)).text, 100 * CLIMB_FROM, amount_text(noise, needed).text);
        return (Climb){0};
    }
    while (first > readings && first->mean > ceiling + AT_TOP * gain)
        first--;
    while (top > first && top[-1].mean >= last->mean - AT_TOP * gain)
        top--;
    double gradual = gain_beyond_jumps(first, last) / gain, level = (last->x - top->x) / (last->x - first->x);
    bool holds = gradual >= CLIMB_BEYOND_JUMPS && level <= CLIMB_LEVEL_END;
    TRACE(noise->trace,
          "late climb: %s; from %.5g it gains %s (needs over %s), %.0f%% of that beside its three largest jumps (needs "
          "%.0f%%), and is level for the last %.0f%% of the way (at most %.0f%%)",
          yes_no(holds), first->x, amount_text(noise, gain).text, amount_text(noise, needed).text, 100 * gradual,
          100 * CLIMB_BEYOND_JUMPS, 100 * level, 100 * CLIMB_LEVEL_END);
    return (Climb){first->x, holds ? gain : 0};
}
