/* Every threshold of the detector, once, with its reason. docs/internals/judge.md describes the rules that use them.
 *
 * Two figures differ by metric, and stand in the table of model/metric.c: the floor, under which a rise is no finding,
 * and the wander, by which healthy jobs drift. A "share" is a number from 0 to 1. After a change here, run
 * `ci/bench judge`. */
#ifndef MEMCURVE_TUNING_H
#define MEMCURVE_TUNING_H

/* ---- What can be judged. */

/* Caches and allocators settle in this first share of a stretch, which is therefore never judged. */
static const double WARM_UP = 0.1;
/* A rise is at its top within this share of it. */
static const double AT_TOP = 0.02;
/* A late climb passes all that came before this share of the stretch by so many times the wander, gains the third
 * share in moves other than its three largest, and is level for at most the fourth share of its way. */
static const double CLIMB_FROM = 0.8, CLIMB_WANDERS = 2, CLIMB_BEYOND_JUMPS = 0.5, CLIMB_LEVEL_END = 0.25;

/* ---- One-off jumps. */

enum {
    MAX_ONE_OFF_JUMPS = 3, /* a first validation, a first checkpoint and one more; a fourth makes a pattern */
    JUMP_LEVEL_BLOCKS = 10 /* on each side, to measure its size: enough to average noise, too few to see a bend */
};
/* A jump is a one-off if it is so many times the next largest change, in all and for each block that it spans. */
static const double JUMP_DWARFS = 4, JUMP_DWARFS_PER_BLOCK = 2;
/* A jump seldom falls on the edge of a block, so a neighbour that moves by this share of it is part of it. */
static const double JUMP_SPILL = 0.1;
/* The end of a tooth gives back what the tooth gained. A fall of so many times that is a one-off. */
static const double JUMP_EXCEEDS_TOOTH = 1.5;
/* A slope of so many standard errors beside a jump is real, and is kept out of the jump's size. */
static const double JUMP_SLOPE_ERRORS = 3;
/* Noise moves a curve by up to so many times its median change between blocks. */
static const double JITTER_REACH = 5;

/* ---- Windows and blocks. */

enum {
    BLOCKS = 24,      /* to a window: it divides evenly into groups of 2, 3 and 4 */
    FINE_BLOCKS = 96, /* to place an event to 1% */
    MIN_BLOCKS = 6,   /* fewer line up by chance */
    TOOTH_BLOCKS = 4, /* of BLOCKS: as a rule, enough to hold a whole tooth */
};
/* Where the windows begin, as shares of the stretch. They are closer towards the end, where a late leak has less room.
 */
static const double WINDOW_STARTS[] = {0, 0.25, 0.4, 0.5, 0.6, 0.675, 0.75};
/* A rise that only this last window shows is too young to fail, and needs this much strength even to raise a doubt. */
static const double LATE_WINDOW_START = 0.87, LATE_WINDOW_STRENGTH = 2;

/* ---- Rules for growth. */

/* The chance that independent noise lines up as well as a window has to. It is this small because many windows are
 * tried, and because real noise is not independent. */
static const double NOISE_CHANCE = 1e-9;
/* The mean rise between blocks, in standard errors. One jump gives 1 and three about 1.8, however large they are. A
 * rise beyond all healthy wander needs less. */
static const double REGULARITY_AT_FLOOR = 4, REGULARITY_AT_WANDER = 2.8;
/* Shares of an uneven rise: it may lose the first on the way, has to gain the second in its last third, and has to
 * keep the third without its three largest jumps. */
static const double UNEVEN_MOST_LOST = 0.25, UNEVEN_LAST_THIRD = 0.2, UNEVEN_BEYOND_JUMPS = 0.2;
enum {
    STAIRS_FOR_GROWTH = 4,    /* one more than may be one-offs */
    STAIRS_FOR_DOUBT = 2,     /* two equal ones may be the first of many */
    PEAK_STAIRS_FOR_DOUBT = 3 /* peaks set two equal records by chance */
};
/* A stair is at least this share of the whole rise, and so many times the median change between blocks. */
static const double STAIR_LEAST_SHARE = 0.02, STAIR_OVER_JITTER = 4;
/* Stairs keep one pace if they differ by at most this share. A single pair has to agree more closely. */
static const double STAIR_TOLERANCE = 0.2, STAIR_PAIR_TOLERANCE = 0.05;
/* Each stair is so many times the one before: about 1 for a leak per epoch, and up to 2 for a container that doubles.
 */
static const double STAIR_LEAST_RATIO = 0.8, STAIR_MOST_RATIO = 2.5;
/* After so many times the expected wait, no further stair is coming. */
static const double STAIR_OVERDUE = 1.3;

/* ---- Rules against growth. */

/* Peaks that move by less than this share of the rise are level, and it is the peaks that kill a job. */
static const double CEILING_LEVEL = 0.15;
/* A rise only refills if the curve fell before by between these multiples of it, and it ends less than the third
 * above the old high. The fall may reach the fourth share into the window. */
static const double REFILL_LEAST_FALL = 0.5, REFILL_MOST_FALL = 5, REFILL_MOST_EXCESS = 0.1, REFILL_TURN = 0.1;
/* A new high is one by this share of the rise. A rise has stopped if the wait for the next is so many times the longest
 * before, and the slope since is under this share of the rise's: after a collection, a leak sets no high for a while.
 */
static const double STOP_NEW_HIGH = 0.05, STOP_WAITS = 2, STOP_SLOPE = 0.4;
/* The stop is placed where the last creep ends, but so many waits before the end, to leave room for a rate. */
static const double STOP_ROOM_WAITS = 1.5;
enum { STOP_LEAST_BLOCKS = 4 }; /* of FINE_BLOCKS: a shorter pause says nothing */
/* The end, from this share of the stretch on, is level if its slope is under this share of the rise's. */
static const double LEVEL_END_FROM = 0.7, LEVEL_END_SLOPE = 0.35;
/* The same for peaks, which need a longer end to hold enough teeth. */
static const double LEVEL_PEAKS_FROM = 0.5, LEVEL_PEAKS_SLOPE = 0.5;
/* Flat levels explain a view only if they leave less than this share of its variance. */
static const double LEVELS_MOST_UNEXPLAINED = 0.25;
/* With this share of the slope left within the levels it is growth after all; beyond healthy wander, with the second.
 */
static const double LEVELS_SLOPE_LEFT = 0.3, LEVELS_SLOPE_LEFT_IF_LARGE = 0.12;
/* Wide blocks are easier to fit, so with those the levels have to be so many times better than a line: the more so
 * where an allocator turns even a steady leak into jumps. */
static const double LEVELS_ADVANTAGE_IF_EXACT = 1.25, LEVELS_ADVANTAGE = 2;
/* In a warm-up each fifth gains at most this share of what the one before gained. */
static const double SLOWING_EACH = 0.75;
/* It has settled once the last fifth gains under this share of the whole. */
static const double SLOWING_SETTLED = 0.05;
/* A leak after a warm-up slows too. But from this share on, its second half keeps this share of the first half's slope,
 * with so many standard errors to spare. */
static const double PACE_FROM = 0.6, PACE_KEPT = 0.7, PACE_ERRORS = 2;
/* Evidence under this strength also needs a rate that is clear of zero by its margin, and by up to so many more margins
 * where it got by on its size: drift and a jump can be large, but seldom make a sharp line. */
static const double MARGINAL_STRENGTH = 1.5, MARGINAL_EXTRA_MARGINS = 2;

/* ---- Rates. */

static const double RATE_TAIL = 0.025; /* on each side of a 95% interval */
/* No rate is claimed to better than this share of itself. */
static const double RATE_LEAST_MARGIN = 0.002;
/* Beyond this, autocorrelation would leave no independent block at all. */
static const double RATE_MOST_CARRIED = 0.9;
/* A bend: two lines leave under this share of one line's misfit, and their slopes differ by this share. */
static const double BEND_MISFIT = 0.35, BEND_SLOPES_DIFFER = 0.3;
/* A rate is fitted from this share of the way past a bend or a stop, since neither is sharp. */
static const double BEND_CLEARANCE = 0.1;
/* A bounded curve's rate is fitted from this share of it at the latest, or it would rest on too little. */
static const double RATE_LATEST_FROM = 0.75;
/* Another view gives the rate only if it is so many times as sharp as the last, or picking the best would overstate
 * the precision. With few, wide blocks it takes more. */
static const double VIEW_SHARPER = 2, WIDE_VIEW_SHARPER = 8;
/* The level is that of the second half, in so many blocks. */
static const double LEVEL_FROM = 0.5;
enum { LEVEL_BLOCKS = 8 };

/* ---- Names of shapes. Each was chosen to name most simulated curves as they were built. */

static const double PEAKS_ONLY_FLOOR_SHARE = 0.5; /* of the peaks' rate, which the troughs stay under */
/* Each fifth gains so many times the last; and the second has gained something, or it is a late onset. */
static const double ACCELERATING_EACH = 1.2, ACCELERATING_EARLY = 0.03;
static const double LATE_ONSET_FROM = 0.3;
/* A move of so many times the even rise is a stair, and one of this share of a bounded rise is a jump. */
static const double STAIRCASE_MOVE = 1.8, JUMP_SHARE = 0.15;
static const double MOSTLY_JUMPS = 0.7;
/* Teeth are falls of over half the range, which are rare, and not outnumbered twice over by shallower ones. */
static const double TOOTH_DEEP = 0.5, TOOTH_SHALLOW = 0.2, TEETH_MOST_SHARE = 2.0 / 9, TEETH_MOST_SHALLOW = 2;
/* A rise begins and ends this share from its bottom and top. An even one is half done at half its time, and a warm-up
 * at 0.27 of it. */
static const double RISE_EDGE = 0.1, FILLING_HALF_TIME = 0.39;

#endif
