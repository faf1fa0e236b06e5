#include "daemon/render/results.h"
#include "daemon/render/table.h"

#define WIDTH 80

struct word show_value(enum unit unit, double value)
{
    struct word word = { "" };

    if (isnan(value))
        return word;
    if (unit == SECONDS)
        return show_seconds(value);
    if (unit == RATIO)
        FORMAT(word.text, "%.2f", value);
    else if (value >= 1e9)
        FORMAT(word.text, value >= 1e11 ? "%.0f GB/s" : "%#.3g GB/s", value / 1e9);
    else
        FORMAT(word.text, value >= 1e8 ? "%.0f MB/s" : "%#.3g MB/s", value / 1e6);
    return word;
}

struct word show_speedup(struct interval speedup)
{
    struct word word = { "" };

    if (!isnan(speedup.lower))
        FORMAT(word.text, "%.2fx (%.2f to %.2f)", speedup.estimate, speedup.lower, speedup.upper);
    else if (!isnan(speedup.estimate))
        FORMAT(word.text, "%.2fx", speedup.estimate);
    return word;
}

static struct word show_if(bool wanted, struct word word)
{
    return wanted ? word : (struct word){ "" };
}

static void add_row(struct table *table, const struct result *result, bool opens_case, bool swept)
{
    static const enum tint tints[] = { [FASTER] = GOOD, [SLOWER] = BAD, [INCONCLUSIVE] = DIM };
    double faults = figures_get(&result->counters, "page_faults");
    enum verdict verdict = stats_verdict(result->speedup);
    bool is_sized = same(result->backing, "hugetlb") && result->page_size;

    table_cell(table, PLAIN, "%s",
               show_if(opens_case && result->run, show_count(result->run)).text);
    table_cell(table, PLAIN, "%s", opens_case ? result->name : "");
    table_cell(table, PLAIN, "%s",
               show_if(opens_case && swept, show_bytes((double)result->size)).text);
    table_cell(table, PLAIN, "%s",
               show_if(opens_case && result->piece, show_bytes((double)result->piece)).text);
    table_cell(table, PLAIN, "%s",
               show_if(opens_case && result->threads > 1, show_count(result->threads)).text);
    table_cell(table, PLAIN, "%s%s%s", result->backing, is_sized ? " " : "",
               show_if(is_sized, show_bytes((double)result->page_size)).text);
    table_cell(table, PLAIN, "%s", show_value(result->unit, result->value.estimate).text);
    table_cell(table, PLAIN, isnan(result->huge_ratio) ? "%.0s" : "%s%%",
               show_real(floor(100 * result->huge_ratio)).text);
    table_cell(table, PLAIN, "%s", show_if(faults > 0, show_real(faults)).text);
    table_cell(table, PLAIN, "%s", show_speedup(result->speedup).text);
    if (result->status != STATUS_OK)
        table_cell(table, result->status == STATUS_FAILED ? BAD : WARN, "%s",
                   status_names[result->status]);
    else
        table_cell(table, tints[verdict], "%s",
                   isnan(result->speedup.estimate) ? "" : verdict_names[verdict]);
}

/* Each reason once, however many cases it held for. */
static void add_reasons(struct text *text, const struct result *first, const struct result *end)
{
    for (const struct result *result = first; result < end; result++) {
        const struct result *earlier = first;
        char note[REASON_SIZE + 32];

        while (!same(earlier->reason, result->reason))
            earlier++;
        FORMAT(note, "%s: %s", result->backing, result->reason);
        if (*result->reason && earlier == result)
            text_wrap(text, "  * ", note, WIDTH);
    }
}

void results_table(struct text *text, const struct results *results, bool colour)
{
    const struct result *last = results->result + results->count, *end;

    for (const struct result *first = results->result; first < last; first = end) {
        struct table table = { .align = "rlrrrlrrrll" };
        bool swept = false;

        for (end = first; end < last && same(end->benchmark, first->benchmark); end++)
            swept |= end->size != first->size;
        text_put(text, first == results->result ? "" : "\n");
        text_tinted(text, BOLD, colour, first->benchmark);
        if (first->size && !swept)
            text_printf(text, ", %s", show_bytes((double)first->size).text);
        text_put(text, "\n");
        table_titles(&table, "run|case|size|piece|threads|backing|value|huge|faults|"
                             "speedup (95%)|verdict");
        for (const struct result *at = first; at < end; at++)
            add_row(&table, at,
                    at == first || !result_same_case(at, at - 1) || at->run != at[-1].run, swept);
        table_render(text, &table, 2, colour);
        add_reasons(text, first, end);
    }
}
