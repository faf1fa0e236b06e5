#include "lib/parse.h"

#include <ctype.h>

#define WHITE_SPACE " \t\r\n"

static const char *skip_space(const char *at)
{
    return at + strspn(at, WHITE_SPACE);
}

char *next_line(char **rest)
{
    char *line = *rest + strspn(*rest, WHITE_SPACE);
    char *end = strchrnul(line, '\n');

    if (!*line)
        return NULL;
    *rest = *end ? end + 1 : end;
    while (strchr(WHITE_SPACE, end[-1]))
        end--;
    *end = '\0';
    return line;
}

int scan_count(const char **at, uint64_t *count)
{
    const char *digits = *at + strspn(*at, " \t");
    uint64_t value;

    if (!isdigit((unsigned char)*digits))
        return -EBADMSG;
    errno = 0;
    value = strtoull(digits, (char **)at, 10);
    if (errno)
        return -ERANGE;
    *count = value;
    return 0;
}

int parse_count(const char *text, uint64_t *count)
{
    uint64_t value;
    int r;

    text = skip_space(text);
    r = scan_count(&text, &value);
    if (r < 0)
        return r;
    if (*skip_space(text))
        return -EBADMSG;
    *count = value;
    return 0;
}

int parse_pair(char *line, const char **key, uint64_t *count)
{
    char *end = line;

    while (isgraph((unsigned char)*end))
        end++;
    if (end == line || (*end != ' ' && *end != '\t'))
        return -EBADMSG;
    *end = '\0';
    *key = line;
    return parse_count(end + 1, count);
}

int find_count(const char *text, const char *key, uint64_t *count)
{
    for (const char *at = text; (at = strstr(at, key)); at++) {
        const char *rest = at + strlen(key);
        uint64_t value;
        int r;

        if ((at != text && at[-1] != '\n') || (*rest != ' ' && *rest != ':'))
            continue;
        rest++;
        r = scan_count(&rest, &value);
        if (r < 0)
            return r;
        if (skip_prefix(rest, " kB") && __builtin_mul_overflow(value, KIB, &value))
            return -ERANGE;
        *count = value;
        return 0;
    }
    return -ENOENT;
}

double find_real(const char *text, const char *key)
{
    uint64_t count;

    return find_count(text, key, &count) == 0 ? (double)count : NAN;
}

int parse_mode(const char *text, char mode[MODE_SIZE])
{
    const char *open = strchr(text, '[');
    size_t length;

    if (!open || strchr(open + 1, '['))
        return -EBADMSG;
    length = strspn(open + 1, "abcdefghijklmnopqrstuvwxyz+_-");
    if (!length || length >= MODE_SIZE || open[length + 1] != ']')
        return -EBADMSG;
    *(char *)mempcpy(mode, open + 1, length) = '\0';
    return 0;
}

int parse_size_directory(const char *name, uint64_t *bytes)
{
    const char *at = skip_prefix(name, "hugepages-");
    uint64_t kib;

    if (!at || scan_count(&at, &kib) < 0 || !streq(at, "kB") || !kib || kib > UINT64_MAX / KIB)
        return -EBADMSG;
    *bytes = kib * KIB;
    return 0;
}

/* Digits with an optional fraction: none of strtod's signs, exponents, hex or "inf". */
static int scan_decimal(const char **at, double *value)
{
    size_t length = strspn(*at, "0123456789.");
    char digits[32], *end;

    if (!length || length >= sizeof digits)
        return -EBADMSG;
    *(char *)mempcpy(digits, *at, length) = '\0';
    *value = strtod(digits, &end);
    *at = skip_space(*at + length);
    return *end ? -EBADMSG : 0;
}

int parse_size(const char *text, uint64_t *bytes)
{
    static const char letters[] = "kmgt";
    const char *letter;
    double value;

    if (scan_decimal(&text, &value) < 0)
        return -EBADMSG;
    letter = *text ? strchr(letters, *text | 0x20) : NULL;
    if (letter) {
        value = ldexp(value, 10 * (int)(letter - letters + 1));
        text += (text[1] | 0x20) == 'i' ? 2 : 1;
    } else if (value != floor(value)) {
        return -EBADMSG;
    }
    if (*text && strcasecmp(text, "b") != 0)
        return -EBADMSG;
    if (value >= 0x1p62)
        return -ERANGE;
    *bytes = (uint64_t)value;
    return 0;
}

int parse_duration(const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = { { "ms", 1e-3 }, { "min", 60 }, { "s", 1 },
                  { "m", 60 },    { "h", 3600 }, { "d", 86400 } };
    double sum = 0;

    if (streq(text, "0"))
        text = "0s";
    do {
        size_t unit = 0;
        double value;

        if (scan_decimal(&text, &value) < 0)
            return -EBADMSG;
        while (strncasecmp(text, units[unit].name, strlen(units[unit].name)) != 0)
            if (++unit == LENGTH(units))
                return -EBADMSG;
        sum += value * units[unit].seconds;
        text = skip_space(text + strlen(units[unit].name));
    } while (*text);
    *seconds = sum;
    return 0;
}

/* A URL's "+" arrives as a blank. */
static int parse_zone(const char *text, long *offset)
{
    struct tm parts = { 0 };
    char zone[8];
    const char *rest;

    *offset = 0;
    if (!*text || strcasecmp(text, "Z") == 0 || streq(text, " UTC"))
        return 0;
    text += skip_prefix(text, " +") || skip_prefix(text, " -");
    if (strlen(text) >= sizeof zone)
        return -EBADMSG;
    FORMAT(zone, "%c%s", *text == ' ' ? '+' : *text, text + 1);
    rest = strptime(zone, "%z", &parts);
    *offset = parts.tm_gmtoff;
    return rest && !*rest ? 0 : -EBADMSG;
}

int parse_time(const char *text, double *seconds)
{
    struct tm parts = { 0 };
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    int day = parts.tm_mday;
    double fraction = 0, time;
    long offset;

    if (rest && *rest && strchr("Tt ", *rest))
        rest = strptime(rest + 1, "%H:%M", &parts);
    if (rest && *rest == ':')
        rest = strptime(rest + 1, "%S", &parts);
    if (!rest || (*rest == '.' && scan_decimal(&rest, &fraction) < 0) ||
        parse_zone(rest, &offset) < 0)
        return -EBADMSG;
    time = (double)(timegm(&parts) - offset) + fraction;
    if (time < 0 || parts.tm_mday != day) /* timegm turns 31 April into 1 May */
        return -EBADMSG;
    *seconds = time;
    return 0;
}

int parse_cpus(const char *text, struct cpus *cpus)
{
    memset(cpus, 0, sizeof *cpus);
    text = skip_space(text);
    if (!*text || skip_prefix(text, "(null)"))
        return 0;
    for (;; text++) {
        uint64_t first, last;

        if (scan_count(&text, &first) < 0)
            return -EBADMSG;
        last = first;
        if (*text == '-') {
            text++;
            if (scan_count(&text, &last) < 0 || last < first)
                return -EBADMSG;
        }
        if (last >= MAX_CPUS)
            return -ERANGE;
        memset(&cpus->has[first], true, last - first + 1);
        text = skip_space(text);
        if (*text != ',')
            return *text ? -EBADMSG : 0;
    }
}

bool node_list_has(const char *list, uint64_t number)
{
    struct cpus set;

    return number < MAX_CPUS && parse_cpus(list, &set) == 0 && set.has[number];
}
