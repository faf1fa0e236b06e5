#include "daemon/render/results.h"
#include "daemon/render/text/table.h"
#include "probes/measure/backing.h"

#define WIDTH 80
#define FIGURE_COLUMNS 3
_Static_assert(MAX_FIGURES % FIGURE_COLUMNS == 0, "figures fill whole tables");

struct word show_value(enum result_unit unit, double value)
{
    struct word word = { "" };

    if (isnan(value))
        return word;
    if (unit == SECONDS)
        return show_seconds(value);
    if (unit == RATIO)
        FORMAT(word.text, "%.2f", value);
    else if (unit == METRIC)
        FORMAT(word.text, value >= 1e4 && value < 1e9 ? "%.0f" : "%.4g", value);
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

/* The results of one experiment. */
struct result_group {
    const struct result *first, *end;
    bool colour;
};
#define FOR_RESULTS(at, group)                                                                     \
    for (const struct result *(at) = (group)->first; (at) < (group)->end; (at)++)

struct word show_backing(const struct result *result)
{
    bool is_sized = streq(result->backing, "hugetlb") && result->page_size;
    struct word word;

    FORMAT(word.text, "%.23s%s%.12s", result->backing, is_sized ? " " : "",
           show_if(is_sized, show_bytes((double)result->page_size)).text);
    return word;
}

/* The results of one case follow each other, in the order of the backings. */
static bool starts_case(const struct result_group *group, const struct result *at)
{
    return at == group->first || !result_same_case(at, at - 1) || at->run != at[-1].run;
}

#define NAME_TITLES "run|case|piece|threads|backing"
#define NAME_ALIGN "rlrrl"

static void add_name(struct table *table, const struct result *result, bool starts)
{
    table_text(table, show_if(starts && result->run, show_count(result->run)).text);
    table_text(table, starts ? result->name : "");
    table_text(table, show_if(starts && result->piece, show_bytes((double)result->piece)).text);
    table_text(table, show_if(starts && result->threads > 1, show_count(result->threads)).text);
    table_text(table, show_backing(result).text);
}

/* A star points to the reason below the table. */
static void add_outcome(struct table *table, const struct result *result)
{
    static const enum tint tints[] = { [FASTER] = GOOD, [SLOWER] = BAD, [INCONCLUSIVE] = DIM };
    enum verdict verdict = stats_verdict(result->speedup);

    table_text(table, show_speedup(result->speedup).text);
    if (result->status != STATUS_OK)
        table_cell(table, result->status == STATUS_FAILED ? BAD : WARN, "%s*",
                   status_names[result->status]);
    else
        table_cell(table, tints[verdict], "%s%s",
                   isnan(result->speedup.estimate) ? "" : verdict_names[verdict],
                   *result->reason ? "*" : "");
}

static void add_cases(struct text *text, const struct result_group *group)
{
    struct table table = { .align = NAME_ALIGN "rrrrll" };

    table_titles(&table, NAME_TITLES "|value|huge|faults|checksum|speedup (95%)|verdict");
    FOR_RESULTS (at, group) {
        double faults = figures_get(&at->counters, "page_faults");

        add_name(&table, at, starts_case(group, at));
        table_text(&table, show_value(at->unit, at->value.estimate).text);
        table_cell(&table, PLAIN, isnan(at->huge_ratio) ? "%.0s" : "%s%%",
                   show_real(floor(100 * at->huge_ratio)).text);
        table_text(&table, show_if(faults > 0, show_real(faults)).text);
        table_text(&table, show_if(!isnan(at->checksum), show_real(at->checksum)).text);
        add_outcome(&table, at);
    }
    table_render(text, &table, 2, group->colour);
}

/* A figure's name tells its unit. */
static struct word show_figure(const char *name, double value)
{
    if (strstr(name, "seconds") || strstr(name, "ratio"))
        return show_value(strstr(name, "seconds") ? SECONDS : RATIO, value);
    return show_if(!isnan(value), show_real(value));
}

static const struct figures *figures_of(const struct result *result, bool counters)
{
    return counters ? &result->counters : &result->details;
}

static void add_figure_columns(struct text *text, const struct result_group *group, bool counters,
                               const struct figures *names, size_t from)
{
    struct table table = { .align = NAME_ALIGN "rrr" };

    table_titles(&table, NAME_TITLES);
    for (size_t i = from; i < from + FIGURE_COLUMNS; i++)
        table_cell(&table, BOLD, "%s", names->figure[i].name);
    FOR_RESULTS (at, group) {
        if (!figures_of(at, counters)->count)
            continue;
        add_name(&table, at, starts_case(group, at) || !figures_of(at - 1, counters)->count);
        for (size_t i = from; i < from + FIGURE_COLUMNS; i++) {
            const char *name = names->figure[i].name;

            table_text(&table, show_figure(name, figures_get(figures_of(at, counters), name)).text);
        }
    }
    text_put(text, "\n");
    table_render(text, &table, 2, group->colour);
}

/* Details, or hardware counters, under their JSON keys and a few columns at a time. */
static void add_figures(struct text *text, const struct result_group *group, bool counters)
{
    struct figures names = { 0 };

    FOR_RESULTS (at, group) {
        const struct figures *figures = figures_of(at, counters);

        for (size_t i = 0; i < figures->count; i++)
            if (!streq(figures->figure[i].name, "page_faults"))
                figures_set(&names, figures->figure[i].name, 0);
    }
    for (size_t from = 0; from < names.count; from += FIGURE_COLUMNS)
        add_figure_columns(text, group, counters, &names, from);
}

/* A row for each size or piece, with the backings side by side. */
static void add_sweep(struct text *text, const struct result_group *group,
                      const struct result *first)
{
    char align[2 + 3 * MAX_BACKINGS] = "r";
    struct table table = { .align = align };
    size_t backings = 0;

    table_titles(&table, first->piece ? "piece" : "size");
    do {
        strcat(align, "rll");
        table_cell(&table, BOLD, "%s", show_backing(first + backings).text);
        table_titles(&table, backings++ ? "speedup (95%)|verdict" : "|");
    } while (backings < MAX_BACKINGS && first + backings < group->end &&
             !starts_case(group, first + backings));
    FOR_RESULTS (at, group) {
        if (!result_same_sweep(at, first))
            continue;
        if (starts_case(group, at))
            table_text(&table, show_bytes((double)(at->piece ?: at->size)).text);
        table_text(&table, show_value(at->unit, at->value.estimate).text);
        add_outcome(&table, at);
    }
    table_render(text, &table, 2, group->colour);
}

static void add_heading(struct text *text, const struct result_group *group,
                        const struct result *result, bool swept)
{
    char title[sizeof result->benchmark + sizeof result->name];

    FORMAT(title, "%s%s%s", result->benchmark, swept ? " " : "", swept ? result->name : "");
    text_tinted(text, BOLD, group->colour, title);
    if (result->size && (!swept || result->piece))
        text_printf(text, ", %s", show_bytes((double)result->size).text);
    if (swept && result->threads > 1)
        text_printf(text, ", %u threads", result->threads);
    if (swept && result->run)
        text_printf(text, ", run %u", result->run);
    text_put(text, "\n");
}

static void add_sweeps(struct text *text, const struct result_group *group)
{
    FOR_RESULTS (at, group) {
        if (result_opens_sweep(group->first, at)) {
            text_put(text, at == group->first ? "" : "\n");
            add_heading(text, group, at, true);
            add_sweep(text, group, at);
        }
    }
}

/* Each reason once, under the backing or else the case that all its results share. */
static void add_reasons(struct text *text, const struct result_group *group)
{
    FOR_RESULTS (result, group) {
        bool is_first = true, one_backing = true, one_case = true;
        char note[REASON_SIZE + sizeof result->name + 2];

        if (!*result->reason)
            continue;
        FOR_RESULTS (other, group) {
            if (!streq(other->reason, result->reason))
                continue;
            is_first &= other >= result;
            one_backing &= streq(other->backing, result->backing);
            one_case &= streq(other->name, result->name);
        }
        FORMAT(note, "%s%s%s",
               one_backing ? result->backing
               : one_case  ? result->name
                           : "",
               one_backing || one_case ? ": " : "", result->reason);
        if (is_first)
            text_wrap(text, "  * ", note, WIDTH);
    }
}

void results_table(struct text *text, const struct results *results, bool colour)
{
    const struct result *last = results->result + results->count;
    struct result_group group = { results->result, results->result, colour };

    for (; group.first < last; group.first = group.end) {
        bool swept = false;

        for (; group.end < last && streq(group.end->benchmark, group.first->benchmark); group.end++)
            swept |= result_same_sweep(group.end, group.first) &&
                     !result_same_case(group.end, group.first);
        text_put(text, group.first == results->result ? "" : "\n");
        if (swept) {
            add_sweeps(text, &group);
        } else {
            add_heading(text, &group, group.first, false);
            add_cases(text, &group);
            add_figures(text, &group, false);
            add_figures(text, &group, true);
        }
        add_reasons(text, &group);
    }
}
