/* libFuzzer's entry for each of our parsers. MEMCURVE_FUZZ names the one to try. Whatever is accepted is also judged
 * and reported, since that is where odd values do their harm. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pipeline/load.h"
#include "record/recorder.h"
#include "report/chart.h"
#include "report/report.h"
#include "store/rules.h"
#include "store/writer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *scratch;

static void remove_scratch(void) {
    static const char *const ENTRIES[] = {"input", ".lock", "curves", "stacks", "watchers", ""};
    folder_remove_run(scratch);
    for (size_t i = 0; i < G_N_ELEMENTS(ENTRIES); i++) {
        g_autofree char *path = g_build_filename(scratch, ENTRIES[i], NULL);
        remove(path);
    }
}

static char *put(const char *name, const void *data, size_t size) {
    char *path = g_build_filename(scratch, name, NULL);
    g_assert_true(g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    return path;
}

/* It has a group of each kind that --pattern knows. */
static const LoadOptions BY_PATTERN = {.log.pattern =
                                           "tick <(?<step>[^>]*)>(?: (?<time>\\S+))?(?: (?<rank>\\S+) (?<gpu>\\S+))?|"
                                           "(?<who>\\w{1,40}) holds (?<value>\\S+) \\((?<unit>\\w*)\\)"};

static bool judge_and_report(char *path, const Policy *policy, const LoadOptions *options) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Results) results = results_load((char *[]){path, NULL}, policy, options, &error);
    g_assert_true(!results != !error);
    if (!results)
        return false;
    g_autoptr(GPtrArray) charts = charts_of(results);
    char *const reports[] = {report_text(results, path, STYLE_GRAPHIC),
                             report_json(results),
                             report_verdict_csv(results),
                             report_junit(results),
                             report_markdown(results),
                             report_html(results, charts)};
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++) {
        g_assert_true(reports[i] && g_utf8_validate(reports[i], -1, NULL));
        g_free(reports[i]);
    }
    return true;
}

static void try_sizes(const uint8_t *data, size_t size, Policy *policy) {
    g_autofree char *text = g_strndup((const char *)data, size);
    double number = 0;
    if (quantity_size(text, &number, NULL) || quantity_duration(text, &number, NULL) || quantity_number(text, &number))
        g_assert_true(*quantity_bytes(number).text && *quantity_seconds(number).text && *quantity_plain(number).text);
    for (LimitKind kind = 0; kind < LIMIT_KINDS; kind++)
        policy_add_limit(policy, kind, text, NULL);
    policy_set_warm_up(policy, text, NULL);
}

/* Rules that are accepted have to come back from run.json. */
static void store_rules(const Policy *policy) {
    g_autoptr(json_t) manifest = manifest_new((char *[]){"job", NULL}, policy, 1);
    g_auto(Policy) again;
    policy_init(&again);
    g_assert_true(manifest && manifest_policy(manifest, &again, NULL) && again.limits->len == policy->limits->len);
}

static void begin_folder(Folder *folder, const Policy *policy) {
    g_autoptr(json_t) manifest = manifest_new((char *[]){"job", NULL}, policy, 1);
    g_assert_true(folder_claim(folder, &(FolderRequest){scratch, "job", "token", 0, 1, true}, manifest, NULL));
}

/* The input is the folder's files, with a form feed after each. */
static void try_folder(const uint8_t *data, size_t size, const Policy *policy) {
    static const char *const FILES[] = {"run.json",
                                        "watchers/0.json",
                                        "stacks/rank-0-frames.csv",
                                        "stacks/rank-0-stacks.csv",
                                        "stacks/rank-0-bytes.csv",
                                        "curves/rank-0.csv",
                                        "stacks/rank-0-peaks.csv",
                                        "events/rank-0.csv",
                                        "processes/rank-0.csv"};
    g_auto(Folder) folder = {0};
    begin_folder(&folder, policy);
    for (size_t i = 0; i < G_N_ELEMENTS(FILES) && size; i++) {
        const uint8_t *end = memchr(data, '\f', size);
        size_t length = end ? (size_t)(end - data) : size;
        g_free(put(FILES[i], data, length));
        data += length + (end != NULL);
        size -= length + (end != NULL);
    }
    judge_and_report(scratch, policy, &(LoadOptions){0});
}

/* The input is a list of writes: a part of the slot, a place in it, a length, and so many bytes. */
static const uint8_t *scribble(Slot *slot, const uint8_t *data, const uint8_t *end) {
    static const size_t PARTS[] = {offsetof(Slot, state),
                                   offsetof(Slot, state.counter_names),
                                   offsetof(Slot, state.phase_names),
                                   offsetof(Slot, lanes),
                                   offsetof(Slot, facts),
                                   offsetof(Slot, site_bytes),
                                   offsetof(Slot, sites),
                                   offsetof(Slot, snapshot_version),
                                   offsetof(Slot, marks),
                                   offsetof(Slot, stacks),
                                   offsetof(Slot, peak_heads),
                                   offsetof(Slot, peak_owners)};
    while (end - data > 3 && *data != 0xFF) {
        size_t length = MIN(data[2], (size_t)(end - data - 3));
        memcpy((char *)slot + PARTS[data[0] % G_N_ELEMENTS(PARTS)] + 4 * (size_t)data[1], data + 3, length);
        data += 3 + length;
    }
    /* The seals are mended, or hardly anything would get past them. */
    slot->state.claim = 1;
    slot->state.first_seal = slot->state.last_seal = CHANNEL_SEAL;
    for (int i = 0; i < 8; i++)
        slot->marks[i].seal = channel_mark_seal(&slot->marks[i]);
    return data < end ? data + 1 : end;
}

static void try_records(const uint8_t *data, size_t size, const Policy *policy) {
    g_auto(Folder) folder = {0};
    begin_folder(&folder, policy);
    Identity identity = identity_alone();
    Link *link = link_open(NULL);
    Slot *slot =
        mmap(NULL, CHANNEL_SLOT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, link->descriptor, channel_slot_offset(0));
    link->header->owners[0] = getpid();
    Recorder *recorder = recorder_new(scratch, &identity, getpid(), false, link, NULL, g_get_monotonic_time() * 1000);
    const uint8_t *end = data + size;
    for (int looks = 0; looks < 6 && data < end; looks++) {
        data = scribble(slot, data, end);
        recorder_update(recorder);
    }
    recorder_finish(recorder, json_pack("{ss}", "how", "finished"), &folder);
    recorder_free(recorder);
    munmap(slot, CHANNEL_SLOT_BYTES);
    link_close(link);
    g_assert_true(judge_and_report(scratch, policy, &(LoadOptions){0})); /* whatever we write, we have to read */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *target = g_getenv("MEMCURVE_FUZZ");
    if (!scratch) {
        scratch = g_dir_make_tmp("memcurve-fuzz-XXXXXX", NULL);
        atexit(remove_scratch);
    }
    g_auto(Policy) policy;
    policy_init(&policy);
    /* A log shows its own format, so these three differ in the cases that they start from. */
    bool is_log = !g_strcmp0(target, "tables") || !g_strcmp0(target, "text") || !g_strcmp0(target, "json");
    bool reads_file =
        is_log || !g_strcmp0(target, "pattern") || !g_strcmp0(target, "limits") || !g_strcmp0(target, "suppressions");
    g_autofree char *path = reads_file ? put("input", data, size) : NULL;
    if (is_log)
        judge_and_report(path, &policy, &(LoadOptions){0});
    else if (!g_strcmp0(target, "pattern"))
        judge_and_report(path, &policy, &BY_PATTERN);
    else if (!g_strcmp0(target, "limits"))
        rules_read_limits(path, "steady", &policy, NULL);
    else if (!g_strcmp0(target, "suppressions"))
        rules_read_suppressions(path, &policy, NULL);
    else if (!g_strcmp0(target, "sizes"))
        try_sizes(data, size, &policy);
    else if (!g_strcmp0(target, "folder"))
        try_folder(data, size, &policy);
    else if (!g_strcmp0(target, "records"))
        try_records(data, size, &policy);
    else
        g_error("MEMCURVE_FUZZ names no parser");
    if (policy.limits->len || policy.suppressions->len)
        store_rules(&policy);
    return 0;
}
