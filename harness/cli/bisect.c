/* memcurve bisect --good A --bad B -- COMMAND... */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "bisect/trials.h"
#include "cli/commands.h"
#include "pipeline/baseline.h"

static const char MARK[] = ".bisect";
enum { MAX_LISTED = 10 };

/* Runs can serve another search only if they are of the same command. Its words may hold secrets. */
static char *fingerprint_of(const Options *options) {
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autofree char *here = g_get_current_dir();
    for (char **word = options->job; *word; word++)
        g_checksum_update(sum, (const guchar *)*word, (gssize)strlen(*word) + 1);
    for (guint i = 0; i < options->passed_on->len; i++)
        g_checksum_update(sum, options->passed_on->pdata[i], -1);
    g_checksum_update(sum, (const guchar *)here, -1);
    g_checksum_update(sum, (const guchar *)(options->package ? options->package : ""), -1);
    return g_strndup(g_checksum_get_string(sum), 8);
}

static void remove_runs(const char *folder) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *run = g_build_filename(folder, name, NULL), *log = g_build_filename(run, "output.txt", NULL);
        if (g_regex_match_simple("-\\d$", name, G_REGEX_RAW, 0) && !g_file_test(run, G_FILE_TEST_IS_SYMLINK) &&
            unlink(log) == 0)
            folder_remove_run(run);
    }
}

/* The mark stays locked until this process ends. */
static bool claim(const char *folder, const char *fingerprint, bool force, GError **error) {
    g_autofree char *path = g_build_filename(folder, MARK, NULL), *earlier = NULL;
    bool is_ours = g_file_get_contents(path, &earlier, NULL, NULL);
    if (!folder_for_reports(folder, force || is_ours, error))
        return false;
    if (is_ours && strcmp(earlier, fingerprint) != 0 && !force)
        return error_set(error, "%s holds the search of another command; choose another --out, or add --force", folder);
    int mark = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (mark >= 0 && flock(mark, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return error_set(error, "another search is at work in %s", folder);
    if (is_ours && force)
        remove_runs(folder);
    return (mark >= 0 && write(mark, fingerprint, strlen(fingerprint)) > 0) ||
           error_set(error, "cannot write %s: %s", path, g_strerror(errno));
}

static char *sentence_of(History *history, const Bisection *found, bool differs) {
    const char *good = history->describe(history, found->good), *bad = history->describe(history, found->bad),
               *kind = history->package ? "release" : "commit";
    if (!differs)
        return g_strdup_printf("%s takes no more memory than %s, beyond the noise, so there is nothing to search for",
                               bad, good);
    if (found->end == SEARCH_FOUND)
        return history->is_bad_earlier
                   ? g_strdup_printf("the first good %s is %s, and the last bad one is %s", kind, good, bad)
                   : g_strdup_printf("the first bad %s is %s, and the last good one is %s", kind, bad, good);
    return g_strdup_printf(
        "the change lies between the good %s and the bad %s, but %s", good, bad,
        found->end == SEARCH_UNRUNNABLE ? "nothing between them can run"
        : found->end == SEARCH_GRADUAL
            ? "it comes bit by bit, and no two neighbours differ by more than noise"
            : "runs of one version disagree; make the job repeat itself, with fixed seeds, or run it longer");
}

static char *answer_of(History *history, const Bisection *found, const Pairing *pairing, bool differs, Format format) {
    g_autofree char *sentence = sentence_of(history, found, differs), *compared = report_comparison(pairing, format);
    if (format == FORMAT_CSV)
        fprintf(stderr, "%s\n", sentence);
    json_t *left = json_array();
    GString *text = g_string_new(compared);
    g_string_append(text, format == FORMAT_TEXT ? "\n" : "");
    for (guint i = 0; found->left && i < found->left->len; i++) {
        json_array_append_new(left, json_text(found->left->pdata[i]));
        if (format == FORMAT_TEXT && found->left->len <= MAX_LISTED)
            g_string_append_printf(text, "%s  %s\n", i ? "" : "These are left:\n",
                                   history->describe(history, found->left->pdata[i]));
    }
    g_string_append_printf(text, format == FORMAT_TEXT ? "%s\n" : "%.0s", sentence);
    g_autofree char *plain = g_string_free(text, FALSE);
    g_autoptr(json_t) all =
        json_pack("{ss so so so so so?}", "result", differs && found->end == SEARCH_FOUND ? "found" : "inconclusive",
                  "summary", json_text(sentence), "good", json_text(found->good), "bad", json_text(found->bad), "left",
                  left, "comparison", json_loads(compared, 0, NULL));
    return format == FORMAT_JSON ? folder_json_text(all) : g_steal_pointer(&plain);
}

static ExitStatus conclude(const Trials *trials, const Bisection *found, bool differs, Format format, GError **error) {
    g_autofree char *why = NULL;
    g_autoptr(Results) good = trials_results(trials, found->good, 1, &why, error);
    g_autoptr(Results) bad = good ? trials_results(trials, found->bad, 1, &why, error) : NULL;
    if (!bad) {
        if (why)
            error_set(error, "%s", why);
        return EXIT_USAGE;
    }
    g_auto(Pairing) pairing = pairing_new();
    pairing_add(&pairing, NULL, baseline_of_results(good), good, bad);
    good = bad = NULL;
    if (!report_write_comparison(&pairing, trials->folder, error) ||
        !output_print(stdout, answer_of(trials->history, found, &pairing, differs, format), error))
        return EXIT_USAGE;
    return differs && found->end == SEARCH_FOUND ? EXIT_PASS : EXIT_INCONCLUSIVE;
}

static ExitStatus search(const Options *options, const char *folder, GError **error) {
    g_autofree char *workplace = g_build_filename(folder, ".workplace", NULL);
    g_autoptr(History) history =
        options->package ? releases_open(options->package, options->good, options->bad, options->job, workplace, error)
                         : commits_open(options->good, options->bad, options->job, workplace, error);
    if (!history || (history->good == history->bad && !error_set(error, "--good and --bad name the same version")))
        return EXIT_USAGE;
    Trials trials = {history, folder, .options = options->passed_on};
    Bisection found = {SEARCH_UNSTEADY, history->good, history->bad, NULL};
    double noise = NAN;
    bool has_ended = trials_begin(&trials, &noise, error) &&
                     (isnan(noise) || search_run(history, trials_try, &trials, noise, &found, error));
    ExitStatus status = has_ended ? conclude(&trials, &found, !isnan(noise), options->format, error) : EXIT_USAGE;
    g_clear_pointer(&found.left, g_ptr_array_unref);
    g_clear_pointer(&trials.good, baseline_free);
    return status;
}

ExitStatus command_bisect(const Options *options, const Identity *identity, GError **error) {
    if (!options->good || !options->bad || !options->job || !*options->job)
        return error_set(error, "usage: memcurve bisect [--package NAME] --good A --bad B -- COMMAND..."), EXIT_USAGE;
    if (identity->watchers > 1)
        return error_set(error, "bisect starts the job itself, so put the launcher after --"), EXIT_USAGE;
    g_autofree char *fingerprint = fingerprint_of(options),
                    *usual = g_strconcat("memcurve-runs/bisect-", fingerprint, NULL);
    g_autofree char *folder = g_canonicalize_filename(options->out ? options->out : usual, NULL),
                    *place = text_printable(wording_place(folder));
    child_catch_signals();
    if (!claim(folder, fingerprint, options->force, error))
        return EXIT_USAGE;
    fprintf(stderr, "memcurve: the runs go to %s\n", place);
    ExitStatus status = search(options, folder, error);
    if (status != EXIT_USAGE || !child_was_interrupted())
        return status;
    g_clear_error(error);
    error_set(error, "the search was interrupted; the same command without --force goes on from here");
    return EXIT_JOB_FAILED;
}
