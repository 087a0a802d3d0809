#include "base/quantity.h"

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* Long logs are mostly short decimals, which are read several times as fast as a whole number as they are with strtod.
 * Up to 15 digits the division gives the same result. NULL for any other number. */
static const char *scan_short(const char *text, double *number) {
    static const double TENS[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const char *end = text, *point = NULL;
    uint64_t digits = 0;
    for (; g_ascii_isdigit(*end) || (*end == '.' && !point && g_ascii_isdigit(end[1])); end++) {
        if (*end == '.')
            point = end;
        else
            digits = 10 * digits + (uint64_t)(*end - '0');
    }
    if (end - text >= (ptrdiff_t)G_N_ELEMENTS(TENS) || *end == '.' || *end == 'e' || *end == 'E')
        return NULL;
    *number = point ? (double)digits / TENS[end - point - 1] : (double)digits;
    return end;
}

const char *quantity_scan(const char *text, double *number) {
    const char *after = g_ascii_isdigit(*text) ? scan_short(text, number) : NULL;
    if (after)
        return after;
    /* strtod would also take white space, "nan", "inf" and hexadecimal. */
    const char *digits = text + (*text == '-' || *text == '+');
    if (!g_ascii_isdigit(digits[*digits == '.']) || g_ascii_tolower(digits[1]) == 'x')
        return NULL;
    char *end = NULL;
    *number = g_ascii_strtod(text, &end);
    return fabs(*number) < 1e30 ? end : NULL;
}

bool quantity_number(const char *text, double *number) {
    const char *end = quantity_scan(text, number);
    return end && !*end;
}

double quantity_unit(const char *unit) {
    static const char PREFIXES[] = "kmgt";
    static const char *const WORDS[] = {"kilobytes", "megabytes", "gigabytes", "terabytes"};
    if (!g_ascii_strcasecmp(unit, "b") || !g_ascii_strcasecmp(unit, "bytes") || !g_ascii_strcasecmp(unit, "byte"))
        return 1;
    const char *prefix = *unit ? strchr(PREFIXES, g_ascii_tolower(*unit)) : NULL;
    if (!prefix)
        return 0;
    int power = (int)(prefix - PREFIXES) + 1;
    if (!g_ascii_strcasecmp(unit + 1, "b") || !g_ascii_strcasecmp(unit, WORDS[power - 1]))
        return pow(1000, power);
    bool binary = !unit[1] || !g_ascii_strcasecmp(unit + 1, "i") || !g_ascii_strcasecmp(unit + 1, "ib");
    return binary ? ldexp(1, 10 * power) : 0;
}

const char *quantity_unit_name(double bytes) {
    static const char *const NAMES[] = {"bytes", "kB", "KiB", "MB", "MiB", "GB", "GiB", "TB", "TiB"};
    for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++)
        if (quantity_unit(NAMES[i]) == bytes)
            return NAMES[i];
    return "the given unit";
}

double quantity_time_unit(const char *unit) {
    return !g_ascii_strcasecmp(unit, "s")     ? 1
           : !g_ascii_strcasecmp(unit, "min") ? 60
           : !g_ascii_strcasecmp(unit, "h")   ? 3600
                                              : 0;
}

static bool scan_with_unit(const char *text, double (*unit)(const char *), double *value) {
    g_autofree char *trimmed = g_strstrip(g_strdup(text));
    const char *rest = quantity_scan(trimmed, value);
    if (!rest || *value < 0)
        return false;
    rest += strspn(rest, " ");
    double factor = *rest ? unit(rest) : 1;
    *value *= factor;
    return factor > 0;
}

bool quantity_size(const char *text, double *bytes, GError **error) {
    return scan_with_unit(text, quantity_unit, bytes) ||
           error_set(error, "'%s' is no size; write it as in 512, 64KiB or 1.5GB", text);
}

bool quantity_duration(const char *text, double *seconds, GError **error) {
    return scan_with_unit(text, quantity_time_unit, seconds) ||
           error_set(error, "'%s' is no duration; write it as in 90s, 5min or 2h", text);
}

static ShortText with_decimals(double number, int decimals, const char *unit) {
    ShortText result;
    int length = snprintf(result.text, sizeof result.text - 8, "%.*f", decimals, CLAMP(number, -1e30, 1e30));
    while (decimals > 0 && result.text[length - 1] == '0')
        length--;
    length -= result.text[length - 1] == '.';
    if (length == 2 && !strncmp(result.text, "-0", 2))
        result.text[--length - 1] = '0';
    snprintf(result.text + length, 8, "%s", unit);
    return result;
}

static ShortText three_digits(double number, const char *unit) {
    double size = fabs(number);
    return isnan(number) ? (ShortText){"-"}
                         : with_decimals(number,
                                         size >= 100   ? 0
                                         : size >= 10  ? 1
                                         : size >= 0.1 ? 2
                                                       : 4,
                                         unit);
}

ShortText quantity_bytes(double bytes) {
    static const char *const UNITS[] = {" B", " KiB", " MiB", " GiB", " TiB"};
    size_t unit = 0;
    for (; fabs(bytes) >= 1023.5 && unit + 1 < G_N_ELEMENTS(UNITS); unit++)
        bytes /= 1024;
    return unit == 0 && fabs(bytes) < 10 ? with_decimals(bytes, 1, UNITS[0]) : three_digits(bytes, UNITS[unit]);
}

ShortText quantity_count(double count) {
    return three_digits(count, "");
}

ShortText quantity_seconds(double seconds) {
    if (seconds < 120)
        return three_digits(seconds, " s");
    if (seconds < 7200)
        return three_digits(seconds / 60, " min");
    return seconds < 172800 ? three_digits(seconds / 3600, " h") : three_digits(seconds / 86400, " days");
}

/* Nearly all that the recorder writes are whole numbers, for which printf is needlessly dear. */
static ShortText whole(int64_t number) {
    ShortText result = {""};
    size_t length = 1;
    for (int64_t rest = number; rest >= 10; rest /= 10)
        length++;
    for (; length > 0; number /= 10)
        result.text[--length] = (char)('0' + number % 10);
    return result;
}

ShortText quantity_plain(double number) {
    if (number >= 0 && number < 1e18 && number == (double)(int64_t)number)
        return whole((int64_t)number);
    return isfinite(number) ? with_decimals(number, 6, "") : (ShortText){""};
}
