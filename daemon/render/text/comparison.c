/* The output of compare. */
#include "daemon/render/results.h"
#include "daemon/render/text/table.h"

#define WIDTH 80

static void name_row(struct table *table, const struct results *results, size_t index)
{
    const struct result *result = &results->result[index], *last = index ? result - 1 : NULL;
    bool starts = !last || !streq(last->name, result->name) || last->run != result->run;

    table_text(table, starts && strchr(result->name, '=') ? result->name : "");
    table_text(table, starts && result->run ? show_count(result->run).text : "");
    table_text(table, show_backing(result).text);
}

static void verdict_cell(struct table *table, const struct result *result)
{
    static const enum tint tints[] = { GOOD, BAD, PLAIN, WARN };
    enum verdict verdict = stats_verdict(result->speedup);

    if (result->status != STATUS_OK)
        table_cell(table, result->status == STATUS_FAILED ? BAD : DIM, "%s",
                   status_names[result->status]);
    else
        table_cell(table, tints[verdict], "%s",
                   isnan(result->speedup.estimate) ? "" : verdict_names[verdict]);
}

static void add_speeds(struct text *text, const struct results *results, bool colour)
{
    struct table table = { .align = "lrlrrrll" };

    table_titles(&table, results->count && results->result->unit == METRIC
                             ? "case|run|backing|huge|pairs|metric|speedup|verdict"
                             : "case|run|backing|huge|pairs|time|speedup|verdict");
    for (size_t i = 0; i < results->count; i++) {
        const struct result *result = &results->result[i];
        struct word share;

        name_row(&table, results, i);
        FORMAT(share.text, "%.0f%%", 100 * result->huge_ratio);
        table_text(&table, isnan(result->huge_ratio) ? "" : share.text);
        table_text(&table, result->pairs ? show_count(result->pairs).text : "");
        table_text(&table, show_value(result->unit, result->value.estimate).text);
        table_text(&table, show_speedup(result->speedup).text);
        verdict_cell(&table, result);
    }
    table_render(text, &table, 2, colour);
}

static void add_costs(struct text *text, const struct results *results, bool colour)
{
    struct table table = { .align = "lrlrrrrrr" };
    const struct result *baseline = results->result;

    table_titles(&table, "case|run|backing|user|system|faults|peak memory|change|host stalls");
    for (size_t i = 0; i < results->count; i++) {
        const struct result *result = &results->result[i];
        double memory = figures_get(&result->details, "peak_memory_bytes");
        double growth;
        struct word word;

        if (!streq(baseline->name, result->name) || baseline->run != result->run)
            baseline = result;
        if (result->pairs ? isnan(memory) : result != baseline)
            continue;
        growth = memory / figures_get(&baseline->details, "peak_memory_bytes");
        name_row(&table, results, i);
        table_text(&table, show_value(SECONDS, figures_get(&result->details, "user_seconds")).text);
        table_text(&table,
                   show_value(SECONDS, figures_get(&result->details, "system_seconds")).text);
        table_text(&table, show_value(METRIC, figures_get(&result->counters, "page_faults")).text);
        table_text(&table, show_if(!isnan(memory), show_bytes(memory)).text);
        FORMAT(word.text, growth < 2 ? "%+.0f%%" : "%.1fx",
               growth < 2 ? round(100 * growth) - 100 : growth);
        table_cell(&table, growth > 1.25 ? WARN : PLAIN, "%s",
                   result == baseline || isnan(growth) ? "" : word.text);
        table_text(&table,
                   show_value(METRIC, figures_get(&result->counters, "host_compact_stalls")).text);
    }
    text_put(text, "\n");
    table_render(text, &table, 2, colour);
}

/* Whether all results on this backing have the same reason. */
static bool is_common_reason(const struct results *results, const struct result *result)
{
    for (size_t i = 0; i < results->count; i++)
        if (streq(results->result[i].backing, result->backing) &&
            !streq(results->result[i].reason, result->reason))
            return false;
    return true;
}

static void add_reasons(struct text *text, const struct results *results)
{
    bool any = false;

    for (size_t i = 0; i < results->count; i++) {
        CLEANUP(text_free) struct text note = { 0 };
        const struct result *result = &results->result[i], *first = results->result;
        bool common = *result->reason && is_common_reason(results, result);

        if (!*result->reason ||
            (common && (!result_same_case(first, result) || first->run != result->run)))
            continue;
        text_put(text, any ? "" : "\n");
        any = true;
        if (!common && strchr(result->name, '='))
            text_printf(&note, "%s, ", result->name);
        if (!common && result->run)
            text_printf(&note, "run %u, ", result->run);
        text_printf(&note, "%s: %s", result->backing, result->reason);
        text_wrap(text, "  ", note.data, WIDTH);
    }
}

/* Each interval as a sentence. One that is too wide for a verdict still rules out what lies beyond.
 */
static void add_answers(struct text *text, const struct results *results)
{
    const struct result *baseline = results->result;
    bool any = false;

    for (const struct result *result = results->result;
         result < END_OF(results->result, results->count); result++) {
        CLEANUP(text_free) struct text line = { 0 };
        const struct speedup_words words = speedup_in_words(result->speedup);

        if (!result_same_case(baseline, result) || baseline->run != result->run)
            baseline = result;
        if (!*words.text || result->run)
            continue;
        if (strchr(result->name, '='))
            text_printf(&line, "%s: ", result->name);
        text_printf(&line, "%s is %s %s %s.", result->backing, words.text,
                    streq(words.text, "as fast") ? "as" : "than", baseline->backing);
        text_put(text, any ? "" : "\n");
        any = true;
        text_wrap(text, "  ", line.data, WIDTH);
    }
}

/* The switches that thpmon chose, once each. */
static void add_switches(struct text *text, const struct results *results)
{
    for (const struct result *result = results->result;
         result < END_OF(results->result, results->count); result++) {
        const struct result *first = results->result;
        char note[160];

        while (!streq(first->backing, result->backing) || !streq(first->method, result->method))
            first++;
        FORMAT(note, "%s: asked with %s", result->backing, result->method);
        if (*result->method && first == result)
            text_printf(text, "\n  %s\n", note);
    }
}

void comparison_table(struct text *text, const struct compared_program *program,
                      const struct results *results, bool colour)
{
    CLEANUP(text_free) struct text title = { 0 };
    bool timed = false;

    for (const char *const *argument = program->command; *argument; argument++) {
        CLEANUP(free_pointer) char *clean = clean_dup(*argument);

        text_put(&title, title.length ? " " : "");
        text_shell_word(&title, clean);
    }
    text_tinted(text, BOLD, colour, text_string(&title));
    if (*program->server) {
        text_put(text, "\nserver: ");
        text_clean(text, program->server);
    }
    if (*program->metric) {
        text_put(text, "\nmetric: ");
        text_clean(text, program->metric);
        text_printf(text, " (%s is better)", program->higher_is_better ? "higher" : "lower");
    }
    text_put(text, "\n\n");
    add_speeds(text, results, colour);
    for (size_t i = 0; i < results->count; i++)
        timed = timed || results->result[i].pairs;
    if (timed)
        add_costs(text, results, colour);
    add_answers(text, results);
    add_switches(text, results);
    add_reasons(text, results);
}
