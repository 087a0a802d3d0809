#include "launch/reviews.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/manifest.h"

/* Reviews come at ever longer intervals, counted from the first step. Without steps the job may well be starting up. */
static const double FIRST_S = 4, FIRST_WITHOUT_STEPS_S = 15, SPACING = 0.6, LONGEST_INTERVAL_S = 60;
/* While nothing rises, the reports on disk are still right but for their length. */
static const double QUIET_INTERVAL_S = 600;
/* The share of a core that reviews may take. A job that is failing gets a few more at once, to have its answer soon. */
static const double PROCESSOR_SHARE = 0.004, ALLOWANCE_WHEN_FAILING_S = 3;
/* --fail-fast believes in growth once it has outlasted some reviews. */
static const double EAGER_FIRST_S = 1, EAGER_SPACING = 0.3, EARLIEST_GROWTH_S = 5;
/* How long growth must have gone on before the user is told. */
static const double PATIENCE_S[] = {[ALARM_CERTAIN] = 0, [ALARM_IN_STEPS] = 14, [ALARM_BY_CLOCK] = 600};
static const char *const HEADINGS[] = {
    [ALARM_CERTAIN] = "this run will fail. The job goes on.",
    [ALARM_IN_STEPS] =
        "memory keeps growing so far. The verdict comes at the end, since a buffer may yet fill up. The job "
        "goes on.",
    [ALARM_BY_CLOCK] =
        "memory keeps growing so far. The verdict comes at the end, since the job may be loading data. The "
        "job goes on."};
enum { REVIEWS_FOR_CERTAINTY = 3, SIGHTINGS_TO_TELL = 2, NICENESS = 10, FIRST_NEED_BYTES = 16 << 20 };

struct Review {
    const char *folder;
    json_t *answer;
};

void review_set_outlook(Review *review, Outlook outlook) {
    json_object_set_new(review->answer, "outlook", json_integer(outlook));
}

void review_add_alarm(Review *review, AlarmKind kind, const char *key, double lasted_s, const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_array_append_new(json_object_get(review->answer, "alarms"),
                          json_pack("{si so sb ss}", "kind", kind, "key", json_text(key), "has_lasted",
                                    kind == ALARM_CERTAIN || lasted_s >= PATIENCE_S[kind], "text", valid));
}

static void mask_termination(int how) {
    sigset_t termination;
    sigemptyset(&termination);
    sigaddset(&termination, SIGTERM);
    sigprocmask(how, &termination, NULL);
}

bool review_may_write(Review *review) {
    g_autofree char *path = g_build_filename(review->folder, FOLDER_VERDICT_FILE, NULL);
    mask_termination(SIG_BLOCK); /* or half a file might be left behind */
    return access(path, F_OK) != 0;
}

static _Noreturn void conduct_review(const Reviews *reviews, const char *folder) {
    /* The job comes first, for the processor and for memory. */
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    G_GNUC_UNUSED bool is_modest = score >= 0 && write(score, "1000", 4) > 0;
    if (!reviews->is_eager)
        setpriority(PRIO_PROCESS, 0, MAX(getpriority(PRIO_PROCESS, 0), NICENESS));
    signal(SIGTERM, SIG_DFL);
    mask_termination(SIG_UNBLOCK);
    Review review = {folder, json_pack("{s[]}", "alarms")};
    reviews->reviewer(folder, &review);
    _exit(json_dumpfd(review.answer, reviews->answer, 0) != 0);
}

void reviews_init(Reviews *reviews, Reviewer *reviewer, bool is_eager) {
    *reviews = (Reviews){.reviewer = reviewer,
                         .is_eager = is_eager,
                         .next_s = is_eager ? EAGER_FIRST_S : FIRST_WITHOUT_STEPS_S,
                         .needed_bytes = FIRST_NEED_BYTES,
                         .sightings = g_hash_table_new(NULL, NULL),
                         .told = g_hash_table_new(NULL, NULL)};
}

/* Of the watchers that share a folder, the first that is still at work. */
static bool reviews_for_all(const Recorder *recorder) {
    for (int watcher = 0; watcher < recorder->identity->watcher; watcher++) {
        g_autofree char *path = folder_watcher_path(recorder->folder, watcher);
        g_autoptr(json_t) report = folder_read_json(path, NULL);
        if (report && !json_object_get(report, "ended"))
            return false;
    }
    return true;
}

static void add_up_levels(const Recorder *recorder, double levels[ROLE_COUNT]) {
    for (Role role = 0; role < ROLE_COUNT; role++) {
        levels[role] = 0;
        for (guint i = 0; i < recorder->logs->len; i++)
            levels[role] += fmax(((const RankLog *)recorder->logs->pdata[i])->latest[role], 0);
    }
    /* Those are as of the last step, and the job may have gone on without any. */
    levels[ROLE_RESIDENT] = (double)tree_resident_bytes(recorder->tree);
}

/* A steady job is spared the cost. Other watchers' ranks cannot be seen from here, so they always may have news. */
static bool may_have_news(const Reviews *reviews, const Recorder *recorder, const double levels[ROLE_COUNT]) {
    bool has_risen = false;
    for (Role role = 0; role < ROLE_COUNT; role++)
        has_risen |= metric_traits(role)->is_gated && levels[role] - reviews->levels[role] > metric_traits(role)->floor;
    return has_risen || reviews->failing_reviews || !identity_is_alone(recorder->identity) ||
           recorder_now_s(recorder) - reviews->last_s > QUIET_INTERVAL_S;
}

/* What is left of the host's memory, or the cgroup's. */
static double room_bytes(const Recorder *recorder) {
    json_int_t capacity = json_integer_value(json_object_get(json_object_get(recorder->report, "capacity"), "host"));
    double held = 0;
    for (guint i = 0; i < recorder->logs->len; i++) {
        const RankLog *log = recorder->logs->pdata[i];
        held += fmax(log->latest[ROLE_RESIDENT], 0) + fmax(log->latest[ROLE_SHARED], 0);
    }
    return (double)capacity - held * MAX(recorder->identity->local_watchers, 1);
}

static void start_review(Reviews *reviews, Recorder *recorder) {
    recorder_flush(recorder);
    reviews->last_s = recorder_now_s(recorder);
    reviews->answer = memfd_create("memcurve-review", MFD_CLOEXEC);
    pid_t pid = reviews->answer < 0 ? -1 : fork();
    if (pid == 0)
        conduct_review(reviews, recorder->folder);
    if (pid < 0 && reviews->answer >= 0)
        close(reviews->answer);
    reviews->pid = MAX(pid, 0);
    tree_ignore(recorder->tree, reviews->pid);
}

void reviews_update(Reviews *reviews, Recorder *recorder) {
    double now_s = recorder_now_s(recorder), levels[ROLE_COUNT];
    if (!reviews->is_eager && !reviews->has_seen_steps && !isnan(recorder->first_step_s)) {
        reviews->has_seen_steps = true;
        reviews->next_s = now_s + FIRST_S;
        reviews->spent_s = MIN(reviews->spent_s, PROCESSOR_SHARE * now_s); /* start-up must not delay the first */
        add_up_levels(recorder, reviews->levels);
    }
    double room = room_bytes(recorder);
    reviews->room_bytes = fmax(reviews->room_bytes, room);
    /* A job that races to its limit would be killed before its next review. The room can be halved only a few times. */
    bool is_pressing = room < reviews->room_bytes / 2 && !reviews->is_eager;
    double affordable_s =
        PROCESSOR_SHARE * now_s + (reviews->failing_reviews || is_pressing ? ALLOWANCE_WHEN_FAILING_S : 0);
    if (reviews->pid || recorder_is_writing(recorder) || (now_s < reviews->next_s && !is_pressing) ||
        (!reviews->is_eager && reviews->spent_s > affordable_s))
        return;
    /* In a cgroup that is nearly full, a review could be what kills the job. */
    if (!reviews->is_eager && room < 2 * (double)reviews->needed_bytes)
        return;
    double working_s = reviews->has_seen_steps ? now_s - recorder->first_step_s : now_s;
    if (now_s >= reviews->next_s)
        reviews->next_s = now_s + MIN(working_s * (reviews->is_eager ? EAGER_SPACING : SPACING), LONGEST_INTERVAL_S);
    reviews->room_bytes = room;
    add_up_levels(recorder, levels);
    if (!(reviews->is_eager || may_have_news(reviews, recorder, levels)) || !reviews_for_all(recorder))
        return;
    memcpy(reviews->levels, levels, sizeof levels);
    start_review(reviews, recorder);
}

static void take_alarms(Reviews *reviews, const json_t *alarms) {
    g_autoptr(GHashTable) before = g_steal_pointer(&reviews->sightings);
    reviews->sightings = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < json_array_size(alarms); i++) {
        const json_t *alarm = json_array_get(alarms, i);
        gpointer key = (gpointer)g_intern_string(json_get_text(alarm, "key"));
        AlarmKind kind = (AlarmKind)json_integer_value(json_object_get(alarm, "kind"));
        int sightings = GPOINTER_TO_INT(g_hash_table_lookup(before, key)) + 1;
        g_hash_table_insert(reviews->sightings, key, GINT_TO_POINTER(sightings));
        bool is_sure = json_is_true(json_object_get(alarm, "has_lasted")) &&
                       (kind == ALARM_CERTAIN || sightings >= SIGHTINGS_TO_TELL);
        /* With --fail-fast the whole answer is about to follow. */
        if (is_sure && !reviews->is_eager && g_hash_table_add(reviews->told, key))
            fprintf(stderr, "\nmemcurve: %s\n%s\n", HEADINGS[kind], json_get_text(alarm, "text"));
    }
}

static double seconds_of(struct timeval time) {
    return (double)time.tv_sec + (double)time.tv_usec / G_USEC_PER_SEC;
}

void reviews_take_answer(Reviews *reviews, const struct rusage *usage) {
    reviews->pid = 0;
    reviews->spent_s += seconds_of(usage->ru_utime) + seconds_of(usage->ru_stime);
    reviews->needed_bytes = (int64_t)usage->ru_maxrss * 1024;
    g_autoptr(json_t) answer = lseek(reviews->answer, 0, SEEK_SET) == 0 ? json_loadfd(reviews->answer, 0, NULL) : NULL;
    close(reviews->answer);
    if (!answer)
        return;
    Outlook outlook = (Outlook)json_integer_value(json_object_get(answer, "outlook"));
    reviews->failing_reviews = outlook == OUTLOOK_HEALTHY ? 0 : reviews->failing_reviews + 1;
    reviews->is_over_ceiling = outlook == OUTLOOK_OVER_CEILING;
    take_alarms(reviews, json_object_get(answer, "alarms"));
}

bool reviews_sees_failure(const Reviews *reviews, double now_s) {
    return reviews->is_over_ceiling ||
           (reviews->failing_reviews >= REVIEWS_FOR_CERTAINTY && now_s >= EARLIEST_GROWTH_S);
}

void reviews_clear(Reviews *reviews) {
    if (reviews->pid) {
        kill(reviews->pid, SIGTERM);
        kill(reviews->pid, SIGCONT);
        waitpid(reviews->pid, NULL, 0);
        close(reviews->answer);
    }
    g_hash_table_unref(reviews->sightings);
    g_hash_table_unref(reviews->told);
}
