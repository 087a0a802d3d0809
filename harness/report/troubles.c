/* How a run ended, and what is missing from its folder: all that keeps it from passing, whatever its curves say. */
#include <string.h>

#include "base/text.h"
#include "report/results.h"

void results_raise_status(Results *results, ExitStatus status) {
    static const ExitStatus WORST_FIRST[] = {EXIT_EXCEEDED, EXIT_UNAVAILABLE, EXIT_JOB_FAILED, EXIT_USAGE,
                                             EXIT_INCONCLUSIVE};
    for (size_t i = 0; i < G_N_ELEMENTS(WORST_FIRST) && results->status != WORST_FIRST[i]; i++)
        if (status == WORST_FIRST[i]) {
            results->status = status;
            return;
        }
}

static void add_trouble(Results *results, ExitStatus status, const char *sentence) {
    text_note(results->troubles, "%s", sentence);
    results_raise_status(results, status);
}

/* Whether these are all the watchers of one host, and no others. */
static bool make_up_one_host(const json_t *watchers) {
    const json_t *first = json_array_get(watchers, 0);
    for (size_t i = 1; i < json_array_size(watchers); i++)
        if (!json_equal(json_object_get(first, "host"), json_object_get(json_array_get(watchers, i), "host")))
            return false;
    return first &&
           json_integer_value(json_object_get(first, "local_watchers")) == (json_int_t)json_array_size(watchers);
}

static void note_missing_watchers(Results *results, const Run *run, bool for_own_host) {
    json_int_t expected = json_integer_value(json_object_get(run->manifest, "watchers")),
               present = (json_int_t)json_array_size(run->watchers), first = 0;
    if (present >= expected)
        return;
    while (first < present && watcher_number(json_array_get(run->watchers, (size_t)first)) == first)
        first++;
    bool one_host = make_up_one_host(run->watchers);
    g_autofree char *others =
        expected - present > 1 ? g_strdup_printf(" and %lld more", expected - present - 1) : g_strdup("");
    g_autofree char *sentence = g_strdup_printf(
        one_host ? "this folder lacks rank %lld%s, of other hosts; `memcurve check` takes all hosts' folders together"
                 : "rank %lld%s never reported: it did not start, or cannot see the run folder",
        first, others);
    /* The other hosts judge their own ranks, and the launcher fails the job if any of them does. */
    if (one_host && for_own_host)
        text_note(results->notices, "%s", sentence);
    else
        add_trouble(results, EXIT_INCONCLUSIVE, sentence);
}

static void note_unended(Results *results, const Run *run) {
    const json_t *watchers = run->watchers;
    size_t unended = 0, first = 0;
    for (size_t i = json_array_size(watchers); i-- > 0;)
        if (!json_object_get(json_array_get(watchers, i), "ended") && ++unended)
            first = i;
    g_autofree char *others = unended > 1 ? g_strdup_printf(" and %zu more", unended - 1) : g_strdup("");
    g_autofree char *sentence =
        unended == json_array_size(watchers)
            ? g_strdup(run->is_running ? "the job is still running, so this is the answer so far"
                                       : "the recording has no end: memcurve was killed, perhaps with the job")
            : g_strdup_printf("rank %d%s did not end with the others: it hangs, or its memcurve was killed "
                              "(--rank-wait gives it longer)",
                              watcher_number(json_array_get(watchers, first)), others);
    add_trouble(results, EXIT_INCONCLUSIVE, sentence);
}

static char *with_death(const char *summary, const RankLedger *victim, bool has_ranks) {
    static const char *const WHAT[RESOURCE_COUNT] = {
        [RESOURCE_DEVICE_MEMORY] = "ran out of GPU memory",
        [RESOURCE_HOST_MEMORY] = "ran out of host memory",
        [RESOURCE_SHARED_MEMORY] = "ran out of shared memory",
        [RESOURCE_DESCRIPTORS] = "had too many open files",
        [RESOURCE_THREADS] = "could not start another thread or process",
    };
    if (!victim || victim->death.victim ||
        (victim->death.was_killed && victim->death.resource == RESOURCE_HOST_MEMORY)) /* which the summary says */
        return g_strdup(summary);
    return has_ranks ? g_strdup_printf("%s, after rank %d %s", summary, victim->rank, WHAT[victim->death.resource])
                     : g_strdup_printf("%s, after it %s", summary, WHAT[victim->death.resource]);
}

void troubles_add(Results *results, const Run *run, const GPtrArray *ledgers, bool for_own_host) {
    const RankLedger *victim = NULL;
    for (guint i = 0; i < ledgers->len && !victim; i++)
        victim = ((const RankLedger *)ledgers->pdata[i])->death.resource ? ledgers->pdata[i] : NULL;
    const json_t *ended = json_object_get(run->manifest, "ended");
    const char *how = json_get_text(ended, "how"), *summary = json_get_text(ended, "summary");
    g_autofree char *sentence = with_death(summary ? summary
                                           : how   ? how
                                                   : "",
                                           victim, json_integer_value(json_object_get(run->manifest, "ranks")) > 1);
    results->has_died |= how && (strcmp(how, "failed") == 0 || strcmp(how, "out-of-memory") == 0);
    g_autofree char *kill =
        victim && victim->death.victim
            ? g_strdup_printf("Ray's memory monitor killed %s on rank %d", victim->death.victim, victim->rank)
            : NULL;
    if (kill)
        add_trouble(results, EXIT_JOB_FAILED, kill);
    if (!how)
        note_unended(results, run);
    else if (strcmp(how, "finished") != 0)
        add_trouble(results, strcmp(how, "unavailable") == 0 ? EXIT_UNAVAILABLE : EXIT_JOB_FAILED, sentence);
    note_missing_watchers(results, run, for_own_host);
    json_t *watcher = NULL, *notice = NULL;
    size_t i = 0, j = 0;
    json_array_foreach(run->watchers, i, watcher) {
        json_array_foreach(json_object_get(watcher, "notices"), j, notice) {
            text_note(results->notices, "%s", json_is_string(notice) ? json_string_value(notice) : "");
        }
        if (json_get_text(watcher, "lost"))
            add_trouble(results, EXIT_USAGE, json_get_text(watcher, "lost"));
    }
}

/* A rank whose watcher reported and whose curves are not there must not leave the verdict to the others. */
void troubles_add_unseen(Results *results, const Run *run, const Decision *decision) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < decision->count; i++)
        g_hash_table_add(seen, GINT_TO_POINTER(decision->rulings[i].curve->rank));
    for (size_t i = 0; i < json_array_size(run->watchers) && decision->count; i++) {
        const char *rank = NULL;
        json_t *facts = NULL;
        json_object_foreach(json_object_get(json_array_get(run->watchers, i), "ranks"), rank, facts) {
            if (g_hash_table_contains(seen, GINT_TO_POINTER((int)g_ascii_strtoll(rank, NULL, 10))))
                continue;
            g_autofree char *sentence = g_strdup_printf("nothing was measured of rank %.12s", rank);
            add_trouble(results, EXIT_INCONCLUSIVE, sentence);
            return;
        }
    }
}
