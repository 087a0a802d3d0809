#include "stretches/stretches.h"

#include <math.h>
#include <string.h>

enum {
    MIN_LOOP_STEPS = 50, /* a shorter loop within the steps may be all warm-up, and is not judged by itself */
    MAX_LOOPS = 8,       /* more are epochs or trials, and only their sum matters */
};
/* Where steps have begun but are few, start-up looks like a leak for longer. */
static const double MIN_SECONDS_OF_FEW_STEPS = 10;
/* Work that goes on for so many times as long as the steps took is the job's main work, as under a CUDA graph. */
static const double MAIN_WORK_RATIO = 8;

typedef struct {
    const RankCurves *rank;
    const Curve *curve;
    const GArray *program_ends;
    int restarts; /* that the programs' ends do not tell, as where a log's time goes back */
    GArray *pieces;
} Cutter;

guint16 curve_phase_bits(const Curve *curve, unsigned kinds) {
    guint16 bits = 0;
    for (int i = 0; i < curve->phase_count; i++)
        bits |= (guint16)(((phase_kind(curve->phases[i].name) & kinds) != 0) << i);
    return bits;
}

static Track slice(const Track *track, size_t first, size_t end) {
    return end > first ? (Track){track->points + first, end - first, 0, track->samples_per_point} : (Track){0};
}

static size_t points_before(const Track *track, Axis axis, double x) {
    size_t count = 0;
    if (track->count && track->points[track->count - 1].at[axis] < x - CURVE_MAX_CLOCK_SLIP_S)
        return track->count;
    while (count < track->count && track->points[count].at[axis] < x)
        count++;
    return count;
}

Track track_between(const Track *track, double from_s, double to_s) {
    return slice(track, points_before(track, AXIS_TIME, from_s), points_before(track, AXIS_TIME, to_s));
}

static guint programs_ended_by(const Cutter *cutter, double time_s) {
    guint count = 0;
    while (count < cutter->program_ends->len && g_array_index(cutter->program_ends, double, count) <= time_s)
        count++;
    return count;
}

/* A program that says when its tear-down begins needs no guess at that. */
static Track without_tear_down(const Cutter *cutter, Track track) {
    guint16 ending = curve_phase_bits(cutter->curve, PHASE_TEAR_DOWN);
    size_t end = track.count;
    while (end > 1 && !(ending & 1 << track.points[end - 1].phase) &&
           track.points[track.count - 1].at[AXIS_TIME] - track.points[end - 1].at[AXIS_TIME] < LEAST_PROGRAM_S)
        end--;
    if (!end || !(ending & 1 << track.points[end - 1].phase))
        return track;
    while (end > 1 && ending & 1 << track.points[end - 1].phase)
        end--;
    return slice(&track, 0, end);
}

/* Takes the points of the program that is running off the front of `rest`. */
static Track take_program(const Cutter *cutter, Track *rest) {
    guint ended = rest->count ? programs_ended_by(cutter, rest->points[0].at[AXIS_TIME]) : 0;
    double end_s = ended < cutter->program_ends->len ? g_array_index(cutter->program_ends, double, ended) : INFINITY;
    size_t count = MIN(MAX(points_before(rest, AXIS_TIME, end_s), 1), rest->count);
    Track taken = slice(rest, 0, count);
    *rest = slice(rest, count, rest->count);
    return without_tear_down(cutter, taken);
}

/* Returns the piece, or NULL for an empty track. */
static Piece *add_piece(Cutter *cutter, StretchKind kind, Axis axis, Track track) {
    if (!track.count)
        return NULL;
    int program = 1 + cutter->restarts + (int)programs_ended_by(cutter, track.points[0].at[AXIS_TIME]);
    Piece piece = {{.kind = kind, .program = program, .axis = axis}, track, MIN_SECONDS};
    memcpy(piece.stretch.from, track.points[0].at, sizeof piece.stretch.from);
    memcpy(piece.stretch.to, track.points[track.count - 1].at, sizeof piece.stretch.to);
    g_array_append_val(cutter->pieces, piece);
    return &g_array_index(cutter->pieces, Piece, cutter->pieces->len - 1);
}

/* How many points pass until the imports are done. An import after the program has long been at work is part of that.
 */
static size_t count_imports(const Cutter *cutter, const Track *track) {
    guint16 importing = curve_phase_bits(cutter->curve, PHASE_IMPORT);
    size_t done = 0;
    for (size_t i = 0; i < track->count; i++) {
        if (!(track->points[i].phases & importing))
            continue;
        if (i > done && track->points[i - 1].at[AXIS_TIME] - track->points[done].at[AXIS_TIME] >= MIN_SECONDS)
            break;
        done = i + 1;
    }
    return done;
}

/* Without steps, start-up ends when a phase of main work begins, or else at least when the imports are done. */
static void add_program_without_steps(Cutter *cutter, Track track) {
    const Curve *curve = cutter->curve;
    guint16 other = ~curve_phase_bits(curve, PHASE_TRAIN | PHASE_INFERENCE | PHASE_OTHER);
    size_t imports = count_imports(cutter, &track), first = imports;
    while (first < track.count && !(track.points[first].phases & ~other))
        first++;
    first = first < track.count ? first : MIN(imports, track.count - 1);
    add_piece(cutter, STRETCH_START_UP, AXIS_TIME, slice(&track, imports, first));
    add_piece(cutter, STRETCH_WORK, AXIS_TIME, slice(&track, first, track.count));
}

/* A track without steps, which may hold several programs. `first_step` is the one that follows it, or NULL. */
static void add_programs(Cutter *cutter, Track rest, const Point *first_step) {
    while (rest.count) {
        Track track = take_program(cutter, &rest);
        if (first_step && programs_ended_by(cutter, track.points[0].at[AXIS_TIME]) ==
                              programs_ended_by(cutter, first_step->at[AXIS_TIME]))
            add_piece(cutter, STRETCH_START_UP, AXIS_TIME, slice(&track, count_imports(cutter, &track), track.count));
        else if (!rest.count && first_step && isnan(first_step->at[AXIS_TIME]))
            add_piece(cutter, STRETCH_START_UP, AXIS_TIME, track);
        else
            add_program_without_steps(cutter, track);
    }
}

static size_t steps_in(const Track *marked) {
    return marked->count * marked->samples_per_point;
}

/* Marks the points at which another loop begins: by the job's word, or because no step's phase ever comes back. */
static void find_loops(const Cutter *cutter, const Track *marked, bool *begins) {
    size_t last_use[CURVE_MAX_PHASES] = {0}, reach = 0;
    for (size_t i = 0; i < marked->count; i++)
        last_use[marked->points[i].phase] = i;
    for (size_t i = 0; i < marked->count; i++) {
        begins[i] = i > reach;
        reach = MAX(reach, last_use[marked->points[i].phase]);
    }
    for (guint i = 0; i < cutter->rank->events->len; i++) {
        const Event *event = &g_array_index(cutter->rank->events, Event, i);
        size_t first = strcmp(event->kind, EVENT_LOOP) ? 0 : points_before(marked, AXIS_TIME, event->at[AXIS_TIME]);
        begins[first] = first > 0;
    }
    begins[marked->count] = true;
}

/* Returns how many loops it has numbered. */
static int add_loops(Cutter *cutter, const Track *marked, Axis axis) {
    g_autofree bool *begins = g_new0(bool, marked->count + 1);
    find_loops(cutter, marked, begins);
    int count = 0, number = 0;
    for (size_t i = 1; i <= marked->count; i++)
        count += begins[i];
    for (size_t first = 0, end = 1; count > 1 && count <= MAX_LOOPS && end <= marked->count; end++) {
        if (!begins[end])
            continue;
        Track loop = slice(marked, first, end);
        first = end;
        if (steps_in(&loop) >= MIN_LOOP_STEPS)
            add_piece(cutter, STRETCH_LOOP, axis, loop)->stretch.loop = ++number;
    }
    return number;
}

/* Steps without an optimizer before training prepare its data, and those after it are its evaluation. */
static Track find_training(const Cutter *cutter, const Track *marked, size_t *points_skipped) {
    guint16 training = curve_phase_bits(cutter->curve, PHASE_TRAIN), seen = 0;
    guint16 preparing = curve_phase_bits(cutter->curve, PHASE_SETUP | PHASE_INFERENCE);
    guint16 evaluating = curve_phase_bits(cutter->curve, PHASE_VALIDATION | PHASE_INFERENCE);
    size_t first = 0, end = marked->count;
    while (first < end && preparing & 1 << marked->points[first].phase)
        first++;
    while (end > first && evaluating & 1 << marked->points[end - 1].phase)
        end--;
    for (size_t i = first; i < end; i++)
        seen |= (guint16)(1 << marked->points[i].phase);
    first = seen & training ? first : 0;
    end = seen & evaluating || end - first < TREND_MIN_READINGS ? marked->count : end;
    *points_skipped = first;
    return slice(marked, first, end);
}

static bool is_main_work(const Cutter *cutter, const Track *after, const Track *marked) {
    guint16 closing = curve_phase_bits(cutter->curve, PHASE_VALIDATION | PHASE_CHECKPOINT);
    if (marked->count < TREND_MIN_READINGS)
        return true;
    return track_span(after, AXIS_TIME) > MAIN_WORK_RATIO * track_span(marked, AXIS_TIME) &&
           !(after->points[after->count / 2].phases & closing);
}

static void add_steps(Cutter *cutter, const Attempt *attempt, Track after) {
    const Track *marked = &attempt->marked;
    Track timed = attempt->timed;
    timed = take_program(cutter, &timed);
    if (marked->count < TREND_MIN_READINGS && track_span(&timed, AXIS_TIME) >= MIN_SECONDS_OF_FEW_STEPS) {
        add_piece(cutter, STRETCH_WORK, AXIS_TIME, timed)->min_seconds = MIN_SECONDS_OF_FEW_STEPS;
        return;
    }
    Axis axis = isnan(marked->points[0].at[AXIS_STEP]) ? AXIS_EPOCH : AXIS_STEP;
    size_t first;
    Track training = find_training(cutter, marked, &first);
    Piece *piece = add_piece(cutter, STRETCH_START_UP, axis, slice(marked, 0, first));
    if (piece)
        piece->stretch.loop = -1; /* apart from the start-up before it, under the same name */
    add_piece(cutter, STRETCH_STEPS, axis, training);
    int loops = add_loops(cutter, &training, axis);
    if ((piece = add_piece(cutter, STRETCH_LOOP, axis, slice(marked, first + training.count, marked->count)))) {
        piece->stretch.loop = MAX(loops, 1) + 1;
        piece->stretch.follows_training = true;
    }
    if (after.count > 1)
        add_piece(cutter, STRETCH_AFTER_STEPS, AXIS_TIME, after)->stretch.follows_training =
            !is_main_work(cutter, &after, marked);
}

static const Point *first_point(const Attempt *attempt) {
    return attempt->head.count ? attempt->head.points : attempt->marked.count ? attempt->marked.points : NULL;
}

GArray *stretches_cut(const RankCurves *rank, const Curve *curve, const GArray *program_ends) {
    Cutter cutter = {rank, curve, program_ends, 0, g_array_new(FALSE, FALSE, sizeof(Piece))};
    for (const Attempt *attempt = curve->attempts; attempt < curve->attempts + curve->attempt_count; attempt++) {
        const Attempt *next = attempt + 1 < curve->attempts + curve->attempt_count ? attempt + 1 : NULL;
        add_programs(&cutter, attempt->head, attempt->marked.count ? attempt->marked.points : NULL);
        Track rest = attempt->tail, after = take_program(&cutter, &rest);
        if (attempt->marked.count)
            add_steps(&cutter, attempt, after);
        add_programs(&cutter, rest, next && next->marked.count ? next->marked.points : NULL);
        const Point *own = first_point(attempt), *following = next ? first_point(next) : NULL;
        own = attempt->marked.count ? attempt->marked.points : own;
        cutter.restarts +=
            own && following &&
            programs_ended_by(&cutter, following->at[AXIS_TIME]) <= programs_ended_by(&cutter, own->at[AXIS_TIME]);
    }
    for (guint i = 0; i < cutter.pieces->len; i++) {
        Stretch *stretch = &g_array_index(cutter.pieces, Piece, i).stretch;
        stretch->program = cutter.restarts || program_ends->len ? stretch->program : 0;
        stretch_name(stretch);
    }
    return cutter.pieces;
}
