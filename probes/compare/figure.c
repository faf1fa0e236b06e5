#include "probes/compare/figure.h"

#include <ctype.h>
#include <fnmatch.h>

#include "lib/parse.h"
#include "lib/text.h"

#define DIGITS "0123456789"

/* POSIX has no \d, and would quietly take it for the letter. */
static void expand_digit_class(struct text *to, const char *pattern)
{
    const char *bracket = NULL; /* the first member of the bracket expression that is open */

    for (const char *at = pattern; *at; at++) {
        const char *class_end = bracket && skip_prefix(at, "[:") ? strstr(at, ":]") : NULL;

        if (skip_prefix(at, "\\d")) {
            text_put(to, bracket ? "0-9" : "[0-9]");
            at++;
        } else if (class_end) {
            text_add(to, at, (size_t)(class_end + 2 - at));
            at = class_end + 1;
        } else if (!bracket && *at == '\\' && at[1]) {
            text_add(to, at++, 2);
        } else {
            if (!bracket && *at == '[')
                bracket = at + 1 + (at[1] == '^');
            else if (bracket && *at == ']' && at > bracket)
                bracket = NULL;
            text_add(to, at, 1);
        }
    }
}

bool metric_compile(regex_t *metric, const char *pattern, char error[REASON_SIZE])
{
    CLEANUP(text_free) struct text posix = { 0 };
    char cause[128];
    int r;

    expand_digit_class(&posix, pattern);
    r = regcomp(metric, text_string(&posix), REG_EXTENDED);
    if (r) {
        regerror(r, metric, cause, sizeof cause);
        return set_error(error, "not a POSIX extended regular expression: %s", cause);
    }
    if (metric->re_nsub == 1)
        return true;
    set_error(error,
              "needs one capture group around the number, as in 'took ([0-9.]+)', and has %zu",
              metric->re_nsub);
    regfree(metric);
    return false;
}

/* One comma before three digits could be a decimal one, so it takes a second, or a point. */
static bool has_thousands(const char *text)
{
    return fnmatch(
               "[1-9]?([0-9])?([0-9]),[0-9][0-9][0-9]@(+(,[0-9][0-9][0-9])?(.*([0-9]))|.+([0-9]))",
               text, FNM_EXTMATCH) == 0;
}

static bool parse_number(const char *text, double *number)
{
    char plain[sizeof((struct metric_match *)NULL)->text], *end = plain;
    bool grouped = has_thousands(text);

    for (; *text; text++)
        if (!grouped || *text != ',')
            *end++ = *text;
    *end = '\0';
    *number = strtod(plain, &end);
    if (end == plain || !isfinite(*number))
        return false;
    end += strspn(end, " \t");
    if (fnmatch("@(n|u|\xc2\xb5|\xce\xbc)s", end, FNM_EXTMATCH) != 0)
        return !*end || parse_duration(plain, number) == 0;
    *number /= *end == 'n' ? 1e9 : 1e6;
    return true;
}

bool metric_value(const struct metric_match *match, const char *flag, double *value,
                  char error[REASON_SIZE])
{
    if (!match->matched)
        return set_error(error, "%s did not match any line of the output", flag);
    if (*match->whole)
        return set_error(error,
                         "%s captured \"%s\", which is only a part of the number \"%s\": let the "
                         "group take all of it (.* before it takes all that it can)",
                         flag, match->text, match->whole);
    if (!parse_number(match->text, value))
        return set_error(error, "%s captured \"%s\", which is not a number such as 1234.5%s", flag,
                         match->text,
                         strchr(match->text, ',')
                             ? ": its comma could be decimal, so run the program with LC_ALL=C"
                             : "");
    return *value > 0 ||
           set_error(error, "%s captured \"%s\", which is not above zero, so it gives no ratio",
                     flag, match->text);
}

static bool is_digit(char c)
{
    return isdigit((unsigned char)c);
}

static size_t exponent_length(const char *at)
{
    size_t sign = (*at == 'e' || *at == 'E') && at[1] && strchr("+-", at[1]);
    size_t digits = *at == 'e' || *at == 'E' ? strspn(at + 1 + sign, DIGITS) : 0;

    return digits ? 1 + sign + digits : 0;
}

/* Where the number that ends there starts. A comma or a colon joins digits only if `is_open`: the
 * pattern did not take that for a separator. */
static const char *number_start(const char *line, const char *at, bool is_open)
{
    while (at > line) {
        const char *joints = is_open ? ".,:_'hm" : "._'hm";
        bool joined = at - line > 1 && is_digit(at[-2]) && strchr(joints, at[-1]);

        if (at - line > 2 && is_digit(at[-3]) && exponent_length(at - 2) > 2)
            at -= 2;
        else if (is_digit(at[-1]) || joined ||
                 (at - line > 1 && is_digit(at[-2]) && exponent_length(at - 1)))
            at--;
        else
            break;
    }
    return at - (at > line && at[-1] == '-' && (at - line == 1 || strchr(" \t:=(,[", at[-2])));
}

/* After "1", both " 100 000" and a no-break space before "100" go on with the number. " 100 200"
 * may be further columns. */
static const char *spaced_thousands_end(const char *start)
{
    const char *end = start;

    for (const char *at = start, *digits;; at = digits + 3) {
        digits = skip_prefix(at, " ") ?: skip_prefix(at, "\xc2\xa0") ?: skip_prefix(at, "\xe2\x80\xaf");
        if (!digits || strspn(digits, DIGITS) != 3)
            return end;
        if (*digits == '0' || *at != ' ')
            end = digits + 3;
    }
}

static const char *number_end(const char *at, bool is_open)
{
    while (is_digit(*at) || (*at && strchr(is_open ? ".,:_'hm" : "._'", *at) && is_digit(at[1])))
        at++;
    return is_open ? spaced_thousands_end(at) : at;
}

static void read_unit(const char *at, char *unit, size_t size)
{
    static const char *const spelt_out[][2] = {
        { "nanosecond", "ns" }, { "microsecond", "us" }, { "millisecond", "ms" },
        { "second", "s" },      { "sec", "s" },          { "msec", "ms" },
        { "usec", "us" },       { "nsec", "ns" },        { "minute", "min" },
        { "min", "min" },       { "hour", "h" },         { "byte", "B" },
        { "kilobyte", "kB" },   { "megabyte", "MB" },    { "gigabyte", "GB" },
        { "thousand", "k" },    { "million", "M" },
    };
    size_t length;

    at += *at == ' ';
    for (length = 0; isalpha((unsigned char)at[length]) || at[length] & 0x80;)
        length++;
    snprintf(unit, size, "%.*s", (int)length, at);
    if (length >= size || fnmatch("@(?(n|u|\xc2\xb5|\xce\xbc|m)s|m|h|[kKMGT]|?([kKMGT]?(i))[bB]?("
                                  "ps|it|its|yte|ytes)|[kKMG]ops)",
                                  unit, FNM_EXTMATCH) != 0)
        *unit = '\0';
    length -= length && tolower((unsigned char)at[length - 1]) == 's';
    for (size_t i = 0; i < LENGTH(spelt_out); i++)
        if (strlen(spelt_out[i][0]) == length && strncasecmp(at, spelt_out[i][0], length) == 0)
            snprintf(unit, size, "%s", spelt_out[i][1]);
}

/* Whether the group would take the same if another character stood at that place. */
static bool ignores(const regex_t *metric, const char *line, const regmatch_t *group,
                    regoff_t place)
{
    CLEANUP(free_pointer) char *changed = check_alloc(strdup(line));
    regmatch_t found[2];

    if (place < 0 || !changed[place])
        return true;
    changed[place] = '\1';
    return regexec(metric, changed, 2, found, 0) == 0 && found[1].rm_so == group->rm_so &&
           found[1].rm_eo == group->rm_eo;
}

void metric_match_line(const regex_t *metric, const char *line, struct metric_match *match)
{
    const char *start, *end, *whole_start, *whole_end;
    regmatch_t found[2];

    /* Asking for the group is many times slower, so first see whether the line matches at all. */
    if (regexec(metric, line, 0, NULL, 0) || regexec(metric, line, 2, found, 0) ||
        found[1].rm_so < 0)
        return;
    start = line + found[1].rm_so;
    end = line + found[1].rm_eo;
    *match = (struct metric_match){ true };
    whole_start =
        is_digit(*start) || *start == '.'
            ? number_start(line, start, ignores(metric, line, &found[1], found[1].rm_so - 1))
            : start;
    if (end > start && is_digit(end[-1]))
        end += exponent_length(end);
    whole_end = end > start && strchr(DIGITS ".", end[-1])
                    ? number_end(end, ignores(metric, line, &found[1], found[1].rm_eo))
                    : end;
    FORMAT(match->text, "%.*s", (int)(end - start), start);
    if (whole_start < start || whole_end > end || (size_t)(end - start) >= sizeof match->text)
        FORMAT(match->whole, "%.*s", (int)(whole_end - whole_start), whole_start);
    read_unit(end, match->unit, sizeof match->unit);
}
