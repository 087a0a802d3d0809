/* The table of formats. docs/logs.md lists them. */
#include "import/clock.h"
#include "import/format.h"
#include "import/pattern.h"

#define KIB 1024.0
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
/* What parts two headings, whether the tool wrote them or a spreadsheet saved them. */
#define GAP "[ \\t,;|\"]+"
#define SIZE "\\d[\\d.,]*(?:[KMGTP]i?B?|B)?"
/* Rows that grep has parted from their header, or that were asked for without one. */
#define PS_ROW                                                                                                         \
    "(?<!\\S)(?<PID>\\d+) +\\d+[.,]\\d +\\d+[.,]\\d +\\d+ +(?<RSS>\\d+) \\S+ +[A-Z]\\S* +\\S+ +\\d+:\\d\\d "           \
    "(?<COMMAND>.*)"
#define TOP_ROW                                                                                                        \
    "(?<!\\S)(?<PID>\\d+) \\S+ +(?:-?\\d+|rt) +-?\\d+ +\\S+ +(?<RES>\\d[\\d.,]*[mgt]?) +\\S+ [A-Z] +[\\d.,]+ "         \
    "+[\\d.,]+ +\\S+ (?<COMMAND>.*)"
#define USED_OF_LIMIT "(?<![\\d.])[\\d.]++[KMG]iB / +[\\d.]++[KMGT]iB"
#define SYSSTAT                                                                                                        \
    .reader = READ_ALIGNED, .decoration = "^Linux |LINUX RESTART",                                                     \
    .left_out = "^[^\\d\\s#]+:", .why = "averages are no readings"

static const Format FORMATS[] = {
    {"mprof", "(?i)^ *MEM[ \\t]+[0-9.,]+[ \\t]+[0-9.,]+ *$|^CMDLINE ", .reader = READ_PATTERNS,
     .meanings = {{"^rss$", HOLDS_MEMORY, MIB, ROLE_RESIDENT}, {.heading = "^child$", HOLDS_LABEL}},
     .patterns = {"(?i)^ *(?:MEM|CHLD\\s+(?<child>\\S+))\\s+(?<rss>\\S+)\\s+(?<timestamp>\\S+)"},
     .decoration = "(?i)^ *FUNC\\s", .restart = "(?i)^ *CMDLINE\\s"},
    {"psrecord", "(?i)^# *Elapsed time[ \\t]+CPU \\(%\\)[ \\t]+Real \\(MB\\)", .reader = READ_PATTERNS,
     .meanings = {{"^rss$", HOLDS_MEMORY, MIB, ROLE_RESIDENT}},
     .patterns = {"^\\s*(?<elapsed>[\\d.,]+)\\s+\\S+\\s+(?<rss>\\S+)"}},

    /* Training logs come before the system's tools, whose output a job often prints once as it starts. One log
     * may have the lines of several, so each line is held against their signatures. */
    {"MMEngine's log", "\\b(?:Epoch|Iter)(?:\\(\\w+\\))? +\\[[ \\d/]+\\].{0,400}? memory: \\d", .reader = READ_PROSE,
     /* It is the peak of allocated memory since the line before. */
     .meanings = {{"^memory$", HOLDS_HIGH_WATER, MIB, ROLE_ALLOCATED}}, .left_out = "\\b(?:Epoch|Iter)\\(val\\)",
     .why = "validation counts its own steps, at its own level; --pattern can read it"},
    {"Detectron2's log", "\\biter: \\d.{0,2000}? max_mem: \\d+M", .reader = READ_PROSE,
     .meanings = {{"^max_mem$", HOLDS_HIGH_WATER, MIB, ROLE_ALLOCATED}}},
    {"Megatron's log", " memory \\(MB\\) \\| allocated: \\d", .reader = READ_PROSE,
     .meanings = {{"^allocated$", HOLDS_MEMORY, MIB, ROLE_ALLOCATED},
                  {"^max allocated$", HOLDS_HIGH_WATER, MIB, ROLE_ALLOCATED},
                  {"^(reserved|cached)$", HOLDS_MEMORY, MIB, ROLE_RESERVED},
                  {"^max (reserved|cached)$", HOLDS_HIGH_WATER, MIB, ROLE_RESERVED},
                  {"^total device memory used$", HOLDS_MEMORY, MIB, ROLE_USED}}},
    {"torchvision's training log", "\\beta: \\d.{0,2000}? max mem: \\d+$", .reader = READ_PROSE,
     .meanings = {{"^max mem$", HOLDS_HIGH_WATER, MIB, ROLE_ALLOCATED}}, .left_out = "\\bTest: +\\[",
     .why = "validation counts its own steps; --pattern can read it"},
    {"Swin Transformer's log", "\\]\\s+(?:eta \\d|Time \\d).{0,400}?\\)\\s+[Mm]em \\d+MB$", .reader = READ_PROSE,
     .meanings = {{"^[Mm]em$", HOLDS_HIGH_WATER, MIB, ROLE_ALLOCATED}}},
    {"DeepSpeed's log", "\\bMA [\\d.]+ [GM]B[ |]+Max_MA \\d", .reader = READ_PROSE, .digits = 3,
     .meanings = {{"^MA$", HOLDS_MEMORY, GIB, ROLE_ALLOCATED},
                  {"^Max_MA$", HOLDS_HIGH_WATER, GIB, ROLE_ALLOCATED},
                  {"^CA$", HOLDS_MEMORY, GIB, ROLE_RESERVED},
                  {.heading = "^Max_CA$", HOLDS_SPARE}, /* it is rounded to whole GiB */
                  {"^CPU Virtual Memory used$", HOLDS_MEMORY, GIB, ROLE_RESIDENT}}},
    {"Ultralytics' log", "(?<![\\d/])\\d+/\\d+ +[\\d.]+G +[\\d.]+ ", .reader = READ_PROSE, .digits = 3,
     .meanings = {{"^GPU_mem$", HOLDS_MEMORY, GIB, ROLE_RESERVED}}, .decoration = "(?i)Epoch +GPU_mem ",
     .patterns = {"(?<![\\d/])(?<epoch>\\d+)/\\d+ +(?<GPU_mem>[\\d.]+G) "
                  "(?:[^%]*+%.*?(?<!\\d)(?<step>\\d+)/(?<steps_per_epoch>\\d+))?"}},
    {"torch.cuda.memory_summary()", "\\| +PyTorch CUDA memory summary, device ID \\d", .reader = READ_PROSE,
     .meanings = {{"^allocated$", HOLDS_MEMORY, MIB, ROLE_ALLOCATED},
                  {"^peak_allocated$", HOLDS_HIGH_WATER, MIB, ROLE_ALLOCATED},
                  {"^reserved$", HOLDS_MEMORY, MIB, ROLE_RESERVED},
                  {"^peak_reserved$", HOLDS_HIGH_WATER, MIB, ROLE_RESERVED}},
     .patterns = {"memory summary, device ID (?<gpu>\\d+)",
                  "\\| Allocated memory +\\|(?<allocated>[^|]+)\\|(?<peak_allocated>[^|]+)\\|",
                  "\\| GPU reserved memory +\\|(?<reserved>[^|]+)\\|(?<peak_reserved>[^|]+)\\|"},
     .decoration = "\\| +(?:CUDA OOMs:|Metric) |(?:\\| +\\d+[KM ]+){4}\\|",
     .left_out = "(?:\\| +\\d+ [KMGT]?i?B +){4}\\|", .why = "it is a part of the allocated or the reserved memory"},
    {"fairseq's log", "\\bgb_free\\W+\\d", .reader = READ_PROSE, .meanings = {{.heading = "gb_free$", HOLDS_SPARE}},
     .advice = "gb_free is the GPU's free memory, and the log has no total to take it from; record with nvidia-smi"},
    {"MMEngine's scalars", "^\\{(?=.{0,2000}?\"data_time\": )(?=.{0,2000}?\"memory\": \\d)", .reader = READ_JSON,
     .meanings = {{"^memory$", HOLDS_HIGH_WATER, MIB, ROLE_ALLOCATED}}},
    {"the Transformers Trainer's state", FORMAT_JSON_START "\\{(?s:.){0,4000}?\"log_history\"", .reader = READ_JSON,
     /* ms-swift adds this, as the peak of reserved memory. */
     .meanings = {{"^memory\\(GiB\\)$", HOLDS_HIGH_WATER, GIB, ROLE_RESERVED}},
     .advice = "the Trainer logs memory only if a callback adds it to the logs"},
    {"a Prometheus range query", FORMAT_JSON_START "\\{(?s:.){0,200}?\"resultType\"", .reader = READ_JSON},
    {"an MLflow metric", "\\A(?:1\\d{12} \\S+ \\d+(?: \\S+ \\S+)?\\R+){2}", .reader = READ_DELIMITED,
     .is_named_after_its_metric = true},

    /* It writes MB and means MiB, and its "mem" is the share of time for which memory was busy. */
    {"nvidia-smi dmon", "(?i)^\"?# ?(?:Date" GAP ")?(?:Time" GAP ")?gpu" GAP "(?:.{0,200}" GAP ")?(?:fb|sm)\\b",
     .reader = READ_ALIGNED,
     .meanings = {{"(?i)^fb$", HOLDS_MEMORY, MIB, ROLE_USED}, {.heading = "(?i)^(mem|ccpm)$", HOLDS_SPARE}},
     .advice = "record it with `nvidia-smi dmon -s m`, which adds the column fb"},
    {"nvidia-smi's table", "(?s)\\| NVIDIA-SMI \\d.{0,20000}?\\| NVIDIA-SMI \\d", .reader = READ_PATTERNS,
     .meanings = {{"^used$", HOLDS_MEMORY, MIB, ROLE_USED}, {"^total$", HOLDS_CAPACITY, MIB, ROLE_USED}},
     .patterns = {"^\\| +(?<gpu>\\d+) [^|]*\\| *[\\dA-Fa-f]+:[\\dA-Fa-f]{2}:",
                  "^\\| *(?:N/A|ERR!|\\d+%) [^|]*\\| *(?<used>\\d+MiB) */ *(?<total>\\d+MiB)"},
     .left_out = "^\\| +\\d+ .*\\dMiB",
     .why = "a process or a MIG instance is part of its GPU's figure; --pattern can read it"},
    {"nvidia-smi's report", "^ +FB Memory Usage", .reader = READ_PATTERNS,
     .meanings = {{"^used$", HOLDS_MEMORY, MIB, ROLE_USED}, {"^total$", HOLDS_CAPACITY, MIB, ROLE_USED}},
     .patterns = {"^GPU (?<gpu>[\\dA-Fa-f:.]+)$", "^ +(?<name>\\w[\\w ]*) Memory Usage$",
                  "^ +Total +: (?<total>\\d+) MiB", "^ +Used +: (?<used>\\d+) MiB"},
     .decoration = "^ +(?:Reserved|Free) +:"},
    {"gpustat", "^\\[\\d+\\] [^|]{1,60}\\|[^|]{1,80}\\| +\\d+ / +\\d+ MB", .reader = READ_PATTERNS,
     .meanings = {{"^used$", HOLDS_MEMORY, MIB, ROLE_USED}, {"^total$", HOLDS_CAPACITY, MIB, ROLE_USED}},
     .patterns = {"^\\[(?<gpu>\\d+)\\] [^|]*\\|[^|]*\\| +(?<used>\\d+) / +(?<total>\\d+) MB"}},
    {"tegrastats", "\\bRAM \\d+/\\d+MB \\(lfb ", .reader = READ_PATTERNS,
     .meanings = {{"^RAM$", HOLDS_MEMORY, MIB, ROLE_RESIDENT}, {"^total$", HOLDS_CAPACITY, MIB, ROLE_RESIDENT}},
     .patterns = {"\\bRAM (?<RAM>\\d+)/(?<total>\\d+)MB"}},
    {"docker stats", "(?i)MEM USAGE / LIMIT", .reader = READ_ALIGNED},
    {"kubectl top", "(?i)CPU\\(cores\\)" GAP ".{0,20}MEMORY\\(bytes\\)", .reader = READ_ALIGNED},
    {"kubectl top", "\\A(?:[a-z][-.\\w]* +\\d+m +\\d+Mi *\\R+){2}", .reader = READ_PATTERNS,
     .patterns = {"^(?<pod>\\S+) +\\d+m +(?<memory>\\d+[KMG]i)"}},
    {"sstat", "\\b(?:JobID" GAP ".{0,400}?\\b(?:Max|Ave)RSS|AveRSS)\\b", .reader = READ_ALIGNED,
     .meanings = {{"^MaxRSS$", HOLDS_HIGH_WATER, 1, ROLE_RESIDENT},
                  {"^AveRSS$", HOLDS_MEMORY, 1, ROLE_RESIDENT},
                  {.heading = "(Node|Task|Pages|CPU)$|^(TRES|Req|Alloc|Elapsed)", HOLDS_OTHER},
                  {.heading = "^JobID", HOLDS_LABEL}}},
    {"pidstat", "(?i)minflt/s" GAP "majflt/s" GAP "VSZ" GAP "RSS", SYSSTAT,
     .meanings = {{"(?i)^RSS$", HOLDS_MEMORY, KIB, ROLE_RESIDENT}, {.heading = "(?i)^(kB_|Stk)", HOLDS_OTHER}}},
    {"sar", "(?i)\\bkbmemfree" GAP ".{0,40}kbmemused", SYSSTAT,
     .meanings = {{"(?i)^kbmemused$", HOLDS_MEMORY, KIB, ROLE_RESIDENT}, {.heading = "(?i)^kb", HOLDS_SPARE, KIB}},
     .free = "kbmemfree", .share = "%memused", .caches = "kbbuffers kbcached"},
    {"top", "(?i)\\bPID" GAP ".{0,80}?\\bRES" GAP ".{0,80}?(?:%MEM|COMMAND)", .reader = READ_ALIGNED,
     .meanings = {{"(?i)^RES$", HOLDS_MEMORY, KIB, ROLE_RESIDENT}, {.heading = "(?i)^TIME\\+?$", HOLDS_OTHER}},
     .patterns =
         {"^top - (?<timestamp>\\d\\d:\\d\\d:\\d\\d)",
          "^(?<unit>[KMGT]iB) Mem ?: *(?<machine_memory_total>[\\d.,]*\\d)[.,]?[ +]total, *[\\d.,]*\\d[.,]?[ +]free, *"
          "(?<machine_memory_used>[\\d.,]*\\d)[.,]?[ +]used"},
     .decoration = "^(?:Tasks|Threads|%?Cpu\\S* *|(?:[KMGT]iB )?Swap):", .left_out = "^(?:[KMGT]iB )?Mem ?:",
     .why = "this version of top counts the page cache as used"},
    /* Its TIME is processor time. */
    {"ps",
     "^(?:" CLOCK_STAMP ")?(?! *(?:TIME|DATE|STEP))(?=[ A-Z%]{0,200}\\b(?:PID|VSZ|COMMAND|CMD|ELAPSED)\\b| +RSS$)"
     "[ A-Z%]{0,200}\\bRS[SZ]\\b[ A-Z%]*+$",
     .reader = READ_ALIGNED,
     .meanings = {{"^RS[SZ]$", HOLDS_MEMORY, KIB, ROLE_RESIDENT},
                  {.heading = "^(S?TIME|START|STARTED)$", HOLDS_OTHER}}},
    /* Until procps 3.3.10 the first line counted the page cache as used, and the second did not. */
    {"free", "^\"?-/\\+ buffers/cache:", .reader = READ_PATTERNS, .total_shows_unit = true,
     .patterns = {"^Mem:" GAP "(?<memory_total>" SIZE ")", "^\"?-/\\+ buffers/cache:" GAP "(?<memory_used>" SIZE ")"}},
    {"free", "(?<![\\w ]{4}[a-z] )\\bMem:" GAP SIZE GAP SIZE GAP SIZE, .reader = READ_PATTERNS,
     .total_shows_unit = true, .patterns = {"\\bMem:" GAP "(?<memory_total>" SIZE ")" GAP "(?<memory_used>" SIZE ")"}},
    {"vmstat", "\\bswpd" GAP "free" GAP "(?:buff|inact)", .reader = READ_ALIGNED, .decoration = "^procs ",
     .meanings = {{.heading = "^(swpd|free|buff|cache|inact|active)$", HOLDS_SPARE}, {.heading = "^us$", HOLDS_OTHER}},
     .advice = "vmstat gives free memory but no total, and so not the memory in use; record with `sar -r` or `free`"},
    /* The kernel writes kB and means KiB. */
    {"/proc/PID/status", "^VmRSS:\\s+\\d+ kB", .reader = READ_PATTERNS,
     .meanings = {{"^VmRSS$", HOLDS_MEMORY, KIB, ROLE_RESIDENT}, {"^VmHWM$", HOLDS_HIGH_WATER, KIB, ROLE_RESIDENT}},
     .patterns = {"^Pid:\\s+(?<pid>\\d+)", "\\bVmRSS:\\s+(?<VmRSS>\\d+) kB", "\\bVmHWM:\\s+(?<VmHWM>\\d+) kB"}},
    {"/proc/meminfo", "^AnonPages:\\s+\\d+ kB", .reader = READ_PATTERNS,
     .meanings = {{"^(AnonPages|Shmem)$", HOLDS_MEMORY, KIB, ROLE_RESIDENT},
                  {"^MemTotal$", HOLDS_CAPACITY, KIB, ROLE_RESIDENT}},
     .patterns = {"^MemTotal:\\s+(?<MemTotal>\\d+) kB", "^AnonPages:\\s+(?<AnonPages>\\d+) kB",
                  "^Shmem:\\s+(?<Shmem>\\d+) kB"}},
    {"ps aux without its header", PS_ROW, .reader = READ_PATTERNS, .patterns = {PS_ROW},
     .meanings = {{"^RSS$", HOLDS_MEMORY, KIB, ROLE_RESIDENT}}},
    {"top without its header", TOP_ROW, .reader = READ_PATTERNS, .patterns = {TOP_ROW},
     .meanings = {{"^RES$", HOLDS_MEMORY, KIB, ROLE_RESIDENT}}},
    {"docker stats without its header",
     "\\A(?:(?:\\W*" CLOCK_STAMP "\\W*\\R+)?(?!.{0,200}(?:" MEMORY_WORDS "|(?i:gpu|step))).{0,200}?" USED_OF_LIMIT
     ".*\\R+){2}",
     .reader = READ_PATTERNS,
     .patterns = {"^(?:" CLOCK_STAMP
                  "|1\\d{9}\\b)?[\\s,;|]*+(?<name>\\w[\\w.-]*+(?=[:\\s,;|]))?.{0,200}?(?<memory>" USED_OF_LIMIT ")"}},
};

static const Format GENERAL[] = {
    [READ_DELIMITED] = {"a table", .reader = READ_DELIMITED},
    [READ_PATTERNS] = {"text, by --pattern", .reader = READ_PATTERNS},
    [READ_PROSE] = {"text", .reader = READ_PROSE},
    [READ_JSON] = {"JSON", .reader = READ_JSON},
};

const Format *format_general(ReaderKind reader) {
    return &GENERAL[reader];
}

const Format *format_by_signature(const char *text, bool only_prose, const char **line) {
    for (size_t i = 0; i < G_N_ELEMENTS(FORMATS); i++) {
        if (only_prose && FORMATS[i].reader != READ_PROSE)
            continue;
        g_autoptr(GMatchInfo) match = pattern_match(FORMATS[i].signature, text);
        int start = 0;
        if (!match || !g_match_info_fetch_pos(match, 0, &start, NULL))
            continue;
        for (*line = text + start; *line > text && (*line)[-1] != '\n' && (*line)[-1] != '\r';)
            --*line;
        return &FORMATS[i];
    }
    return NULL;
}

Heading format_heading(const Format *format, const char *text) {
    Heading heading = heading_read(text);
    for (const Meaning *meaning = format->meanings; meaning->heading; meaning++) {
        if (!pattern_finds(meaning->heading, heading.name))
            continue;
        heading.holds = meaning->holds;
        heading.unit = meaning->unit;
        heading.is_binary = meaning->unit > 0;
        heading.digits = format->digits;
        if (meaning->holds >= HOLDS_CAPACITY)
            heading.metric = (Metric){meaning->role, metric_traits(meaning->role)->on_device ? 0 : -1};
        break;
    }
    return heading;
}
