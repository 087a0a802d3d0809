#include "import/heading.h"

#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "import/pattern.h"

#define MIB 1048576.0

/* Patterns see a heading in lower case, with one _ for each run of anything but letters, digits and %. */
static char *normalise(const char *text) {
    GString *plain = g_string_new(NULL);
    for (; *text; text++) {
        if (g_ascii_isalnum(*text) || *text == '%')
            g_string_append_c(plain, g_ascii_tolower(*text));
        else if (plain->len && plain->str[plain->len - 1] != '_')
            g_string_append_c(plain, '_');
    }
    if (plain->len && plain->str[plain->len - 1] == '_')
        g_string_truncate(plain, plain->len - 1);
    return g_string_free(plain, FALSE);
}

#define TIME_UNITS "ns|us|ms|millis|milliseconds|s|sec|secs|seconds|min|mins|minutes|h|hours|days"
#define SIZE_UNITS "(?:kilo|mega|giga)?bytes|[kmgt]i?b"
#define IN_USE "used|usage|rss|pss|alloc"

/* The first match wins. */
static const struct {
    Holds holds;
    const char *pattern;
} KINDS[] = {
    {HOLDS_STEP, "^(trainer_|train_|training_|current_)?(global_?)?(steps?|iter|iterations?)(_(id|idx|num|number))?$|"
                 "^global_step_max_steps$|^batch(_(id|idx|index|num|number))?$"},
    {HOLDS_EPOCH, "^(train_|current_)?epochs?$"},
    {HOLDS_EPOCH_LENGTH, "^steps_per_epoch$"},
    {HOLDS_ROUND, "^(" ROUND_WORDS ")(_(id|idx|num|number))?$"},
    {HOLDS_DATE, "^(date|day)$"},
    {HOLDS_TIME, "^((elapsed|wall|relative|unix|epoch|run|up|date|log|sample)_?)?(time|time_?stamp|ts|t|elapsed|clock|"
                 "created_at)(_(process|wall|utc|local|elapsed|unix|epoch))?(_(" TIME_UNITS "|(hh?_)?mm(_ss)?))?$|"
                 "^(" TIME_UNITS "|etimes?)$|^(epoch|unix)_(" TIME_UNITS ")$"},
    {HOLDS_PHASE, "^(phase|stage)$"},
    {HOLDS_RANK, "^(global_|world_)?rank$"},
    {HOLDS_LOCAL_RANK, "^local_?rank$"},
    {HOLDS_DEVICE, "^(index|uuid|serial|pci_bus_id|(gpu|device|card)(_?(index|idx|id|uuid|serial|bus_id))?)$"},
    {HOLDS_LABEL, "^(pid|host|hostname|node|instance|pod|container|run|run_id)$"},
    {HOLDS_NAME, "^(metric|series|tag|key|variable|name|metric_name)$"},
    {HOLDS_TITLE, "^(command|comm|cmd|cmdline|args|process_name)$"},
    {HOLDS_UNIT, "^units?$"},
    {HOLDS_VALUE, "^values?(_([kmgt]i?b|bytes))?$"},
    /* PyTorch's allocator has some hundred statistics, and two are memory in use. */
    {HOLDS_MEMORY, "(allocated|reserved)_bytes_all_current$"},
    {HOLDS_OTHER, "_(all|pool)_(current|peak|allocated|freed)$|clock|temperature|power|bandwidth|disk|network|"
                  "(^|_)(read|write|ecc|time|eta|num|count|retries|temp|freq|faults?|failcnt|pin)(_|$)"},
    {HOLDS_SPARE,
     "^memory_reserved(_mib)?$|^bar1|swap|virt|vms|vsz|^vmpeak|"
     "^(?=.*(mem|rss|pss|heap|alloc|reserved|(^|_)(v?ram|" SIZE_UNITS ")(_|$)))"
     ".*(free|avail|cache|buffer|util|perc|pct|%|_min$|(^|_)(ratio|frac|fraction|delta|diff|change|increase)(_|$))|"
     /* W&B gives percentages under these. */
     "^system_(gpu_(process_)?\\d+_)?memory(allocated)?$"},
    {HOLDS_OTHER, "free|avail|cache|buffer|util|percent|pct|%|_min$|(^|_)(ratio|frac|fraction|delta|diff)(_|$)"},
    {HOLDS_CAPACITY, "^(?!.*(" IN_USE "))(?=.*(mem|(^|_)v?ram))(?=.*(total|limit|capacity))"},
    {HOLDS_HIGH_WATER, "hwm|^(?=.*(mem|rss|heap|alloc|reserved|(^|_)v?ram(_|$)))(?=.*((^|_)max|peak))|"
                       "^((torch|cpu|gpu|host|cuda)\\d*_)?(peak|max)_((cpu|gpu|host|cuda)\\d*_)?(" SIZE_UNITS ")$"},
    {HOLDS_MEMORY, "rss|(^|_|vm)(pss|uss)|(^|_|gpu|cpu|sys|host|cuda|used)mem(?!b)|memory|heap|(^|_)v?ram(_|$)|"
                   "resident|working_?set|^real_mb$|fb_used|(^|_)(allocated|alloc|reserved)(_|$)|"
                   "^(gpu|cuda|nvidia|nvml|smi)\\d*_.*(" SIZE_UNITS ")$|"
                   "^((cpu|host|sys|system|proc|process|device|used|usage|current)\\d*_)+(" SIZE_UNITS ")$"},
    {HOLDS_TAG,
     "^lines_of$|^(?!(n|max|.*per)_)(\\w+_)?(rank|pid|tgid|tid|host|node|instance|pod|container|worker|process|proc|"
     "replica|job|namespace|machine|server|cgroup)(_?(id|name|idx|index|uid|step|step_id))?$"},
};

static const struct {
    const char *pattern, *name;
    double seconds;
} TIMES[] = {{"(^|_)ns$", "nanoseconds", 1e-9},
             {"(^|_)us$", "microseconds", 1e-6},
             {"(^|_)(ms|millis|milliseconds)$", "milliseconds", 1e-3},
             {"(^|_)(s|secs?|seconds)$", "seconds", 1},
             {"(^|_)(m|mins?|minutes)$", "minutes", 60},
             {"(^|_)(h|hours)$", "hours", 3600},
             {"(^|_)(d|days?)$", "days", 86400}};

double heading_time_unit(const char *text) {
    for (size_t i = 0; i < G_N_ELEMENTS(TIMES); i++)
        if (pattern_finds(TIMES[i].pattern, text))
            return TIMES[i].seconds;
    return 0;
}

const char *heading_time_unit_name(double seconds) {
    for (size_t i = 0; i < G_N_ELEMENTS(TIMES); i++)
        if (TIMES[i].seconds == seconds)
            return TIMES[i].name;
    return "";
}

static double size_unit(const char *lower, const char *plain) {
    /* psrecord and W&B say MB and mean MiB; nvidia-smi, DCGM and psrecord may say nothing and mean MiB. */
    if (pattern_finds("^real_mb$|^mem_real$|proc_memory_rssmb$|^used_gpu_memory$|^dcgm_fi_dev_fb_used", plain) ||
        !strcmp(lower, "memory.used") || !strcmp(lower, "memory.total"))
        return MIB;
    g_autofree char *unit = pattern_capture("(?:^|_|rss|pss|mem|memory|used|usage|heap|allocated|reserved)(" SIZE_UNITS
                                            "|b$|(?<=_)[kmg]i?$)(?:_|$)",
                                            plain);
    return unit ? quantity_unit(unit) : 0;
}

static Metric guess_metric(const char *plain) {
    g_autofree char *index = pattern_capture("(?:gpu|cuda|device)_?(?:process_)?(\\d{1,4})(?:_|$)", plain);
    int device = index ? (int)g_ascii_strtoll(index, NULL, 10) : 0;
    bool is_host = pattern_finds(HOST_WORDS, plain) && !pattern_finds("gpu|cuda|device", plain);
    if (strstr(plain, "heap") || is_host)
        return (Metric){strstr(plain, "heap") || strstr(plain, "alloc") ? ROLE_HEAP : ROLE_RESIDENT, -1};
    if (strstr(plain, "reserved"))
        return (Metric){ROLE_RESERVED, device};
    if (strstr(plain, "alloc") && !strstr(plain, "memoryallocated")) /* W&B's is the driver's view */
        return (Metric){ROLE_ALLOCATED, device};
    return pattern_finds("gpu|cuda|vram|fb_used|nvidia|nvml|^smi", plain) ? (Metric){ROLE_USED, device}
                                                                          : (Metric){ROLE_RESIDENT, -1};
}

/* W&B puts the run before " - ", and Lightning the hook before "/". */
static const char *split_label(const char *text, const char **label) {
    const char *dash = g_strrstr(text, " - "), *slash = strrchr(text, '/');
    const char *end =
        dash && strstr(dash, "/") ? dash
        : slash && g_strrstr(slash, ".") && text[0] != '/' && !g_ascii_strncasecmp(text, "DeviceStatsMonitor", 18)
            ? slash
            : NULL;
    g_autofree char *before = end ? g_strndup(text, (size_t)(end - text)) : NULL;
    *label = g_intern_string(before);
    return !end ? text : end == dash ? end + 3 : end + 1;
}

Heading heading_read(const char *raw) {
    g_autofree char *shortened = g_strndup(raw + strspn(raw, "# "), 512), *printable = text_printable(shortened);
    Heading heading = {0};
    const char *text = split_label(printable, &heading.label);
    heading.name = g_intern_string(text);
    heading.metric = metric_from_name(text);
    if (heading.metric.role != ROLE_COUNTER) {
        heading.holds = HOLDS_MEMORY;
        heading.unit = 1;
        return heading;
    }
    g_autofree char *plain = normalise(text), *lower = g_ascii_strdown(text, -1);
    /* In "memory after empty_cache", what follows "after" says when, and not what. */
    g_autofree char *subject = pattern_capture("^(.*?" MEMORY_WORDS ".*?)_(?:after|before|at|during)_", plain);
    bool is_twin = g_str_has_suffix(lower, "__min") || g_str_has_suffix(lower, "__max");
    heading.holds = is_twin ? HOLDS_OTHER : HOLDS_UNKNOWN;
    for (size_t i = 0; i < G_N_ELEMENTS(KINDS) && !is_twin; i++) {
        if (pattern_finds(KINDS[i].pattern, subject ? subject : plain)) {
            heading.holds = KINDS[i].holds;
            break;
        }
    }
    if (!is_twin && pattern_finds("^memory[ _]reserved", lower)) /* PyTorch's; nvidia-smi's has a dot */
        heading.holds = HOLDS_MEMORY;
    heading.unit = heading.holds == HOLDS_TIME ? heading_time_unit(plain) : size_unit(lower, plain);
    heading.metric = guess_metric(plain);
    if (g_str_has_prefix(lower, "memory.used") || g_str_has_prefix(lower, "used_gpu_memory") ||
        g_str_has_prefix(lower, "used_memory [")) {
        heading.metric = (Metric){ROLE_USED, 0};
        heading.name = metric_name((Metric){ROLE_USED, 0});
    }
    return heading;
}
