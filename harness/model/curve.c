#include "model/curve.h"

#include <math.h>
#include <string.h>

#include "model/phase.h"

enum { STEPS_THAT_REPLACE_TIME = 64, TRACKS = 4 };

Curve *curve_new(const char *name, Metric metric) {
    Curve *curve = g_new0(Curve, 1);
    curve->name = g_intern_string(name);
    curve->metric = metric;
    curve->capacity = curve->peak = NAN;
    curve_restart(curve);
    return curve;
}

static void track_clear(Track *track) {
    g_free(track->points);
    *track = (Track){0};
}

static void attempt_clear(Attempt *attempt) {
    track_clear(&attempt->head);
    track_clear(&attempt->tail);
    track_clear(&attempt->marked);
    track_clear(&attempt->timed);
}

void curve_free(Curve *curve) {
    for (int i = 0; i < curve->attempt_count; i++)
        attempt_clear(&curve->attempts[i]);
    g_free(curve);
}

static void absorb(Point *point, const double at[AXIS_COUNT], double mean, double low, double high, guint32 samples) {
    point->samples += samples;
    double share = (double)samples / point->samples;
    for (Axis axis = 0; axis < AXIS_COUNT; axis++)
        point->at[axis] += (at[axis] - point->at[axis]) * share;
    point->mean += (mean - point->mean) * share;
    point->low = MIN(point->low, low);
    point->high = MAX(point->high, high);
}

static void track_halve(Track *track) {
    for (size_t i = 0; i < track->count / 2; i++) {
        Point merged = track->points[2 * i];
        const Point *next = &track->points[2 * i + 1];
        absorb(&merged, next->at, next->mean, next->low, next->high, next->samples);
        merged.peak = MAX(merged.peak, next->peak);
        merged.phases |= next->phases;
        for (int phase = 0; phase < CURVE_MAX_PHASES; phase++)
            merged.kept[phase] += next->kept[phase];
        track->points[i] = merged;
    }
    track->count /= 2;
    track->samples_per_point *= 2;
}

static void track_add(Track *track, const Sample *sample, int phase) {
    double value = sample->value;
    if (track->count && track->points[track->count - 1].samples < track->samples_per_point) {
        absorb(&track->points[track->count - 1], sample->at, value, value, value, 1);
        return;
    }
    if (track->count == CURVE_MAX_POINTS)
        track_halve(track);
    if (track->count == track->capacity) {
        track->capacity = CLAMP(4 * track->capacity, 16, CURVE_MAX_POINTS);
        track->points = g_renew(Point, track->points, track->capacity);
        track->samples_per_point = MAX(track->samples_per_point, 1);
    }
    Point *point = &track->points[track->count++];
    *point = (Point){.mean = value, .low = value, .high = value, .peak = value, .samples = 1, .phase = (guint8)phase};
    memcpy(point->at, sample->at, sizeof point->at);
}

static void track_note(Track *track, double value, int phase, double change) {
    if (!track->count)
        return;
    Point *point = &track->points[track->count - 1];
    point->peak = MAX(point->peak, value);
    point->kept[phase] += (float)change;
    point->phases |= (guint16)(1 << phase);
}

static size_t attempt_length(const Attempt *attempt) {
    return attempt->marked.count * attempt->marked.samples_per_point +
           attempt->head.count * attempt->head.samples_per_point +
           attempt->tail.count * attempt->tail.samples_per_point;
}

void curve_restart(Curve *curve) {
    if (curve->attempt_count == CURVE_MAX_ATTEMPTS) {
        int shortest = 0;
        for (int i = 1; i < CURVE_MAX_ATTEMPTS; i++)
            if (attempt_length(&curve->attempts[i]) < attempt_length(&curve->attempts[shortest]))
                shortest = i;
        attempt_clear(&curve->attempts[shortest]);
        memmove(&curve->attempts[shortest], &curve->attempts[shortest + 1],
                (size_t)(--curve->attempt_count - shortest) * sizeof(Attempt));
    }
    curve->attempts[curve->attempt_count++] = (Attempt){0};
    curve->previous.at[AXIS_TIME] = curve->last_mark = NAN;
}

/* Phases past the table's end share its last, nameless entry. */
static int find_phase(Curve *curve, const char *name) {
    for (int i = 0; i < curve->phase_count; i++)
        if (curve->phases[i].name == name)
            return i;
    if (curve->phase_count < CURVE_MAX_PHASES) {
        bool last = curve->phase_count == CURVE_MAX_PHASES - 1;
        curve->phases[curve->phase_count++] = (PhaseSummary){.name = last ? NULL : name};
    }
    return curve->phase_count - 1;
}

static void note_level(Curve *curve) {
    PhaseSummary *phase = &curve->phases[curve->previous_phase];
    phase->level_weight++;
    /* A running mean whose weights rise with the cube of the count: warm-up hardly counts. */
    phase->level += (curve->previous.value - phase->level) * 4 / (phase->level_weight + 3);
}

static void track_take(Track *track, const Sample *sample, int phase, double change) {
    track_add(track, sample, phase);
    track_note(track, sample->value, phase, change);
}

/* For the tracks that go by the clock. */
static void add_timed(Curve *curve, Attempt *attempt, const Sample *sample, bool new_mark, int phase, double change) {
    if (!attempt->marked.count) {
        track_take(&attempt->head, sample, phase, change);
        return;
    }
    if (attempt->marked.count < STEPS_THAT_REPLACE_TIME)
        track_take(&attempt->timed, sample, phase, change);
    else if (attempt->timed.points)
        track_clear(&attempt->timed);
    if (new_mark)
        return;
    if (!attempt->tail.count && !isnan(curve->previous.at[AXIS_TIME]))
        track_take(&attempt->tail, &curve->previous, curve->previous_phase, 0);
    track_take(&attempt->tail, sample, phase, change);
}

void curve_add(Curve *curve, const Sample *sample) {
    bool has_time = !isnan(sample->at[AXIS_TIME]), first_ever = isnan(curve->peak);
    double mark = !isnan(sample->at[AXIS_STEP]) || has_time ? sample->at[AXIS_STEP] : sample->at[AXIS_EPOCH];
    if (mark < curve->last_mark || sample->at[AXIS_TIME] < curve->previous.at[AXIS_TIME] - CURVE_MAX_CLOCK_SLIP_S)
        curve_restart(curve);
    Attempt *attempt = &curve->attempts[curve->attempt_count - 1];
    bool same_phase = !first_ever && sample->phase == curve->previous.phase;
    bool new_mark = !isnan(mark) && mark != curve->last_mark;
    int phase = same_phase ? curve->previous_phase : find_phase(curve, sample->phase);
    if (!first_ever && !same_phase)
        note_level(curve);

    double change = first_ever ? 0 : sample->value - curve->previous.value;

    if (first_ever || sample->value > curve->peak) {
        curve->peak = sample->value;
        curve->peak_phase = sample->phase;
    }

    if (curve->metric.role == ROLE_FILE && !(phase_kind(sample->phase) & (PHASE_IMPORT | PHASE_TEAR_DOWN))) {
        curve->own_gain += change;
        curve->most_own_gain = MAX(curve->most_own_gain, curve->own_gain);
    }

    /* Each point's changes run from its mark to the next, so that they add up whatever peaks lie between. */
    if (attempt->marked.count)
        attempt->marked.points[attempt->marked.count - 1].kept[phase] += (float)change;
    if (new_mark) {
        track_add(&attempt->marked, sample, phase);
        curve->last_mark = mark;
        attempt->tail.count = 0;
        attempt->tail.samples_per_point = 1;
    }
    track_note(&attempt->marked, sample->value, phase, 0);
    if (has_time)
        add_timed(curve, attempt, sample, new_mark, phase, change);
    curve->previous = *sample;
    curve->previous_phase = phase;
    if (new_mark)
        note_level(curve);
}

static Track *track_number(Curve *curve, int number) {
    Attempt *attempt = &curve->attempts[number / TRACKS];
    return (Track *[TRACKS]){&attempt->head, &attempt->marked, &attempt->timed, &attempt->tail}[number % TRACKS];
}

void curve_reverse(Curve *curve) {
    for (int i = 0; i < curve->attempt_count; i++) {
        Attempt *attempt = &curve->attempts[i];
        if (!attempt->marked.count)
            continue;
        Track first = attempt->tail;
        attempt->tail = attempt->head;
        attempt->head = first;
    }
    for (int number = 0; number < TRACKS * curve->attempt_count; number++) {
        Track *track = track_number(curve, number);
        for (size_t i = 0; i < track->count / 2; i++) {
            Point swapped = track->points[i];
            track->points[i] = track->points[track->count - 1 - i];
            track->points[track->count - 1 - i] = swapped;
        }
        for (Point *point = track->points; point != track_end(track); point++) {
            for (Axis axis = 0; axis < AXIS_COUNT; axis++)
                point->at[axis] = -point->at[axis];
            memset(point->kept, 0, sizeof point->kept); /* they were credited to the wrong neighbours */
        }
    }
}

void curve_shift(Curve *curve, Axis axis, double origin) {
    for (int number = 0; number < TRACKS * curve->attempt_count; number++) {
        Track *track = track_number(curve, number);
        for (size_t i = 0; i < track->count; i++)
            track->points[i].at[axis] -= origin;
    }
}

/* A last phase that had no step ran into the tear-down, so its last sample is no level. */
void curve_finish(Curve *curve) {
    for (int i = 0; i < curve->phase_count; i++)
        if (curve->phases[i].level_weight == 0)
            curve->phases[i].level = NAN;
}
