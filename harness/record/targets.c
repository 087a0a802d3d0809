#include "record/targets.h"

#include <stdlib.h>
#include <string.h>

enum {
    LEAST_RISE = 3,
    RISE_SHARE = 8, /* a listing costs in proportion to the count, so listings thin out as it rises */
    MAX_DESCRIPTORS = 1 << 16,
};

struct Targets {
    int64_t listed_count;
    GHashTable *hashes; /* from a descriptor's number to a hash of its target */
};

Targets *targets_new(void) {
    return g_new0(Targets, 1);
}

void targets_free(Targets *targets) {
    g_clear_pointer(&targets->hashes, g_hash_table_unref);
    g_free(targets);
}

static char *replace(const char *text, const char *pattern, const char *replacement) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    return g_regex_replace(regex, text, -1, 0, replacement, 0, NULL);
}

/* A path, or else the kind of thing. A socket's address is never looked up. */
static char *target_of(const char *link) {
    static const char ANONYMOUS[] = "anon_inode:", DELETED[] = " (deleted)";
    if (*link == '/')
        return g_strndup(link, strlen(link) - (g_str_has_suffix(link, DELETED) ? strlen(DELETED) : 0));
    if (g_str_has_prefix(link, ANONYMOUS))
        return g_strstrip(g_strdelimit(g_strdup(link + strlen(ANONYMOUS)), "[]", ' '));
    return g_strdup_printf("%.*ss", (int)strcspn(link, ":"), link); /* "socket:[123]" is one of the "sockets" */
}

/* The targets of the descriptors that were not there at the last listing, or pointed elsewhere. */
static GPtrArray *list_new(Targets *targets, pid_t pid) {
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    GHashTable *hashes = g_hash_table_new(NULL, NULL);
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name;
         listing && g_hash_table_size(hashes) < MAX_DESCRIPTORS && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL), *link = g_file_read_link(path, NULL);
        if (!link)
            continue;
        gpointer number = GINT_TO_POINTER(strtol(name, NULL, 10)), hash = GUINT_TO_POINTER(g_str_hash(link));
        g_hash_table_insert(hashes, number, hash);
        if (targets->hashes && g_hash_table_lookup(targets->hashes, number) != hash)
            g_ptr_array_add(found, target_of(link));
    }
    g_clear_pointer(&targets->hashes, g_hash_table_unref);
    targets->hashes = hashes;
    return found;
}

/* Ever wider ways to see targets as the same: each is a pattern, and what takes its place. */
static const char *const BLURS[][2] = {
    {"^", ""},
    {"[0-9]([0-9_.-]*[0-9])?(?=[^/]*$)", "*"},
    {"[0-9]([0-9_.-]*[0-9])?", "*"},
    {"/(tmp|psm_|)[^/]*?(\\.[A-Za-z]+)?$", "/\\1*\\2"},
    {"^(/[^/]+)/.*?(\\.[A-Za-z]+)?$", "\\1/*\\2"},
};

static char *commonest(const GArray *targets, const char *const blur[2], double *most) {
    g_autoptr(GRegex) regex = g_regex_new(blur[0], G_REGEX_RAW, 0, NULL);
    g_autoptr(GHashTable) sums = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *best = NULL;
    *most = 0;
    for (const Target *target = (const Target *)targets->data, *end = target + targets->len; target != end; target++) {
        char *blurred = g_regex_replace(regex, target->name, -1, 0, blur[1], 0, NULL);
        gpointer known = NULL, before = NULL;
        if (!g_hash_table_lookup_extended(sums, blurred, &known, &before))
            known = blurred;
        gsize sum = GPOINTER_TO_SIZE(before) + (gsize)target->weight;
        g_hash_table_insert(sums, blurred, GSIZE_TO_POINTER(sum));
        if ((double)sum > *most) {
            *most = (double)sum;
            best = known;
        }
    }
    return g_strdup(best);
}

/* Caches name files after URLs and tokens, and run folders are uploaded. */
static char *without_secrets(const char *target) {
    return replace(target, "(?<=[?=])[^/]+|(?=[A-Za-z]*[0-9])[A-Za-z0-9]{20,}", "*");
}

char *targets_describe(const GArray *targets, double *covered) {
    g_autofree char *best = NULL;
    double whole = 0;
    for (guint i = 0; i < targets->len; i++)
        whole += g_array_index(targets, Target, i).weight;
    *covered = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(BLURS) && 2 * *covered <= whole; i++) {
        double most = 0;
        g_autofree char *pattern = commonest(targets, BLURS[i], &most);
        if (most > *covered) {
            *covered = most;
            g_free(best);
            best = g_steal_pointer(&pattern);
        }
    }
    return best ? without_secrets(best) : NULL;
}

char *targets_update(Targets *targets, pid_t pid, int64_t count, guint *gained) {
    if (count < 0 ||
        (targets->hashes && count < targets->listed_count + MAX(LEAST_RISE, targets->listed_count / RISE_SHARE)))
        return NULL;
    targets->listed_count = count;
    g_autoptr(GPtrArray) found = list_new(targets, pid);
    g_autoptr(GArray) each = g_array_new(FALSE, FALSE, sizeof(Target));
    for (guint i = 0; i < found->len; i++)
        g_array_append_vals(each, &(Target){found->pdata[i], 1}, 1);
    double covered = 0;
    g_autofree char *best = targets_describe(each, &covered);
    *gained = (guint)covered;
    return *gained > 1 ? g_steal_pointer(&best) : NULL;
}
