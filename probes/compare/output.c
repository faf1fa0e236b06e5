#include "probes/compare/output.h"

#include <ctype.h>

#include "lib/text.h"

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

bool metric_value(const struct metric_match *match, double *value, char error[REASON_SIZE])
{
    const char *problem = NULL;
    char *end;
    double number = strtod(match->text, &end);

    if (!match->matched)
        return set_error(error, "--metric did not match any line of the output");
    if (end == match->text || end[strspn(end, " \t")] || !isfinite(number))
        problem = "not a number such as 1234.5";
    else if (match->cut)
        problem = "only a part of the number (.* takes all that it can)";
    else if (number <= 0)
        problem = "not above zero, so it gives no ratio";
    else
        *value = number;
    return !problem ||
           set_error(error, "--metric captured \"%s\", which is %s", match->text, problem);
}

static void match_line(const regex_t *metric, const char *line, struct metric_match *match)
{
    regmatch_t found[2];
    int start, length;

    /* Asking for the group is many times slower, so first see whether the line matches at all. */
    if (regexec(metric, line, 0, NULL, 0) || regexec(metric, line, 2, found, 0) ||
        found[1].rm_so < 0)
        return;
    start = found[1].rm_so;
    length = found[1].rm_eo - start;
    match->matched = true;
    match->cut =
        length >= (int)sizeof match->text || (start && isdigit((unsigned char)line[start - 1]));
    FORMAT(match->text, "%.*s", length, line + start);
}

void line_reader_flush(struct line_reader *output)
{
    size_t kept = MIN(output->length, sizeof output->last - 1);

    output->line[output->length] = '\0';
    if (strspn(output->line, " \t") < output->length) {
        *(char *)mempcpy(output->last, output->line, kept) = '\0';
        if (output->metric)
            match_line(output->metric, output->line, output->match);
    }
    output->length = 0;
}

void line_reader_add(struct line_reader *output, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '\n' || bytes[i] == '\r')
            line_reader_flush(output);
        else if (output->length < LONGEST_LINE)
            output->line[output->length++] = bytes[i] ?: ' ';
    }
}
