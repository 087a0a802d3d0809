#include "store/secrets.h"

#include <string.h>

#include "base/text.h"

/* These two are matched against a name in lower case, with its words joined by "_" and one at each end. */
static const char SECRET_NAME[] =
    "token(?!s|iz|is)|passw|passphrase|secret|credential|auth(?!or(?!i[zs]))|signature_|cookie|"
    "(api|access|private|account|license|licence|subscription|encryption|signing|master|client|app|ssh|wandb|shared)_?"
    "key|"
    "_(pwd|pass|sig|sas|jwt|pat|dsn|bearer|session_?id|connection_string|webhook(_url)?)_$|^_(x_|hf_)?key_$|"
    "_(openai|anthropic|aws|azure|gcp|google|comet|neptune|stripe|service)_key_$|_(access|api|auth|hf)_tokens_$";
/* Language models have many settings about tokens, and they explain a run's memory. */
static const char HARMLESS_NAME[] = "_(max|min|num|n|per|pad|eos|bos|unk|sep|cls|mask|start|stop|special|image)_token_|"
                                    "_token_(ids|len|length|limit|budget|count|type|dim|dropout|level|size)_|_(forward|"
                                    "backward|first|second|single|two|multi)_pass_";

/* A value up to its closing quote, which may be escaped as in JSON inside JSON; or a list; or a bare word. */
#define QUOTED "\\\\\"(?:(?!\\\\\").)*(?:\\\\\")?|\"(?:[^\"\\\\]|\\\\.)*\"?|'[^']*'?"
#define SCHEME "(?:(?i:bearer|basic|token|digest|negotiate|apikey)\\s+)?"
/* Not in a URL's query, where a value ends sooner. */
#define NAME "(?<![\\w.?-])(?<![^&]&)(?<name>[\\w.-]{1,100})"

/* Each has a group `value`, which is masked unless there is a group `name` and that names no secret. */
static const char *const PLACES[] = {
    "(?s)(?<value>-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*-----|$))",
    /* A header's value is all the rest of its line. */
    "(?im)(?:^|(?<=[\"'=]))(?:(?:proxy-)?authorization|(?:set-)?cookie):\\s*(?<value>[^\\n\"']+)",
    "://(?<value>[^/\\s\"']+)@",
    "(?:[?&;]|%3F|%26)(?<name>[\\w.-]{1,100})(?:=|%3D)(?=(?<value>" QUOTED "|[^&;\\s\"'#]+))",
    NAME "\\\\?[\"']?\\s*[:=]\\s*(?=(?<value>" QUOTED
         "|\\[[^\\]]*\\]|\\{[^}]*\\}|(?:\\d+|true|false|null)(?=\\s*[,}])|" SCHEME "[^\\s\"']+))",
    "(?s)^(?<name>--[\\w.-]{1,100})=(?<value>.+)",
    "(?<![\\w-])(?<name>--?[\\w.-]{1,100})\\s+(?=(?!--)(?<value>" QUOTED "|" SCHEME "[^\\s\"']+))",
    "(?:^|\\s)(?:-u|--user|--proxy-user)[ =][\"']?[^\\s:]+:(?<value>[^\\s\"']+)",
    "\\b(?:login|(?i:bearer))\\s+(?:--\\w+\\s+)*(?<value>[\\w.~+/=][\\w.~+/=-]{7,})",
    "(?:hooks\\.slack\\.com/services|discord(?:app)?\\.com/api/webhooks)/(?<value>[\\w/-]+)",
    "\\b(?<value>(?:hf_|gh[posur]_|github_pat_|sk-|[sr]k_live_|glpat-|AKIA|ASIA|AIza|xox[a-z]-|nvapi-|wandb_v1_|dapi|"
    "pypi-)"
    "(?=[\\w-]*[A-Z0-9])[\\w-]{12,}|eyJ[\\w-]+\\.[\\w-]+\\.[\\w-]*)",
};

/* In source code a name may also stand before its text as in `a["NAME"] = "x"`, `NAME: str = "x"`, `NAME == "x"`,
 * `NAME("x")`, `NAME=("user", "x")` and `getenv("NAME", "x")`. */
#define LITERAL "(?:\"{3}.*?(?:\"{3}|$)|'{3}.*?(?:'{3}|$)|" QUOTED ")"
static const char *const PLACES_IN_CODE[] = {
    "(?<![\\w.-])(?<name>[\\w.-]{1,100})(?:[\"']?\\]?\\s*(?::\\s*[\\w.\\[\\] |]+?\\s*=|[=!]?=|:|\\()|[\"']\\s*,)"
    "\\s*(?=(?<value>[(\\[]?\\s*\\w{0,2}" LITERAL "(?:\\s*[,+]?\\s*\\w{0,2}" LITERAL "(?!\\s*:))*))",
    "(?i)login\\((?:key\\s*=\\s*)?(?<value>[^)]*)",
};

bool secrets_is_name(const char *name) {
    g_autoptr(GString) words = g_string_new("_");
    for (const char *at = name; *at; at++) {
        bool begins_word = !g_ascii_isalnum(*at) || (at > name && g_ascii_isupper(*at) && g_ascii_islower(at[-1]));
        if (begins_word && words->str[words->len - 1] != '_')
            g_string_append_c(words, '_');
        if (g_ascii_isalnum(*at))
            g_string_append_c(words, g_ascii_tolower(*at));
    }
    if (words->str[words->len - 1] != '_')
        g_string_append_c(words, '_');
    return g_regex_match_simple(SECRET_NAME, words->str, 0, 0) &&
           !g_regex_match_simple(HARMLESS_NAME, words->str, 0, 0);
}

/* A value is only looked ahead at, so that the names inside a harmless one get their turn. */
static void find_secrets(const char *pattern, GRegex **known, const char *text, bool *is_secret) {
    if (g_once_init_enter(known))
        g_once_init_leave(known, g_regex_new(pattern, 0, 0, NULL));
    const GRegex *regex = *known;
    g_autoptr(GMatchInfo) match = NULL;
    g_autoptr(GError) gave_up = NULL;
    for (g_regex_match_full(regex, text, -1, 0, 0, &match, &gave_up); g_match_info_matches(match);
         g_match_info_next(match, &gave_up)) {
        g_autofree char *name = g_match_info_fetch_named(match, "name");
        int start = 0, end = 0;
        if ((name && !secrets_is_name(name)) || !g_match_info_fetch_named_pos(match, "value", &start, &end))
            continue;
        int quotes = (int)strspn(text + start, "\\") + 1;
        bool is_quoted = end - start > 2 * quotes && strchr("\"'", text[start + quotes - 1]) &&
                         text[end - 1] == text[start + quotes - 1];
        for (int i = start + (is_quoted ? quotes : 0); i < end - (is_quoted ? quotes : 0); i++)
            is_secret[i] = true;
    }
    if (gave_up)
        memset(is_secret, true, strlen(text));
}

/* A name such as `token` is an everyday one in a model's code, and only a literal or a comment can hold a secret. */
static void spare_code(const char *line, bool *is_secret) {
    char quote = '\0';
    for (size_t i = 0; line[i]; i++) {
        if (!quote && (line[i] == '#' || (line[i] == '/' && (line[i + 1] == '/' || line[i + 1] == '*'))))
            return;
        if (quote && line[i] == '\\' && line[i + 1]) {
            i++;
        } else if (!quote || line[i] == quote) {
            is_secret[i] = false;
            quote = !quote && (line[i] == '"' || line[i] == '\'') ? line[i] : '\0';
        }
    }
}

static char *mask(const char *text, bool is_code) {
    static GRegex *places[G_N_ELEMENTS(PLACES)], *places_in_code[G_N_ELEMENTS(PLACES_IN_CODE)];
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree bool *is_secret = g_new0(bool, strlen(valid) + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(PLACES); i++)
        find_secrets(PLACES[i], &places[i], valid, is_secret);
    for (size_t i = 0; is_code && i < G_N_ELEMENTS(PLACES_IN_CODE); i++)
        find_secrets(PLACES_IN_CODE[i], &places_in_code[i], valid, is_secret);
    if (is_code)
        spare_code(valid, is_secret);
    GString *masked = g_string_new(NULL);
    for (size_t i = 0; valid[i]; i++)
        if (!is_secret[i])
            g_string_append_c(masked, valid[i]);
        else if (i == 0 || !is_secret[i - 1])
            g_string_append(masked, TEXT_MASK);
    return g_string_free(masked, FALSE);
}

char *secrets_mask(const char *text) {
    return mask(text, false);
}

char *secrets_mask_code(const char *line) {
    return strpbrk(line, "\"'#/") ? mask(line, true) : g_utf8_make_valid(line, -1);
}

char *secrets_mask_setting(const char *name, const char *value) {
    return secrets_is_name(name) ? g_strdup(TEXT_MASK) : secrets_mask(value);
}

static bool is_bare_name(const char *word) {
    return *word && !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.")];
}

/* "--api-key KEY", "--set wandb.api_key KEY", "wandb login KEY" */
static bool announces_secret(const char *word) {
    return strcmp(word, "login") == 0 ||
           (is_bare_name(word) && !g_regex_match_simple("^\\w.*\\.(py|sh|json|ya?ml|txt)$", word, 0, 0) &&
            secrets_is_name(word));
}

GStrv secrets_mask_command(char *const *command) {
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (const char *before = ""; *command; before = *command++) {
        bool is_login = (!strcmp(before, "-u") || !strcmp(before, "--user")) && strchr(*command, ':');
        bool is_value = (is_login || announces_secret(before)) && !g_str_has_prefix(*command, "--");
        g_autofree char *masked = is_value ? g_strdup(TEXT_MASK) : secrets_mask(*command);
        g_strv_builder_add(words, masked);
    }
    return g_strv_builder_end(words);
}
