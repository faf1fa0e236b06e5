#include "daemon/render/comparison.h"

#include "daemon/render/results.h"
#include "daemon/render/table.h"
#include "lib/json.h"
#include "probes/results/json.h"

#define WIDTH 80

static void add_strings(cJSON *object, const char *key, const char *const *strings)
{
    cJSON *array = strings ? check_alloc(cJSON_AddArrayToObject(object, key)) : NULL;

    for (; strings && *strings; strings++) {
        CLEANUP(text_free) struct text clean = { 0 };

        text_clean(&clean, *strings);
        cJSON_AddItemToArray(array, check_alloc(cJSON_CreateString(text_string(&clean))));
    }
}

cJSON *comparison_json(const struct subject *subject, const struct results *results, cJSON *host)
{
    cJSON *document = results_json(results, host, NAN);
    cJSON *program = check_alloc(cJSON_AddObjectToObject(document, "program"));

    add_strings(program, "command", (const char *const *)subject->command);
    add_strings(program, "env", subject->environment);
    json_string(program, "metric", subject->metric);
    cJSON_AddBoolToObject(program, "higher_is_better", subject->higher_is_better);
    return document;
}

static void cell_if_known(struct table *table, double value, struct word word)
{
    table_cell(table, PLAIN, "%s", isnan(value) ? "" : word.text);
}

/* A case is named on its first row, and only if there are others. */
static void name_row(struct table *table, const struct results *results, size_t index)
{
    const struct result *result = &results->result[index], *last = index ? result - 1 : NULL;
    bool starts = !last || !streq(last->name, result->name) || last->run != result->run;

    table_cell(table, PLAIN, "%s", starts && strchr(result->name, '=') ? result->name : "");
    table_cell(table, PLAIN, "%s", starts && result->run ? show_count(result->run).text : "");
    if (streq(result->backing, "hugetlb") && result->page_size)
        table_cell(table, PLAIN, "hugetlb %s", show_bytes((double)result->page_size).text);
    else
        table_cell(table, PLAIN, "%s", result->backing);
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

static void speeds(struct text *text, const struct subject *subject, const struct results *results,
                   bool colour)
{
    struct table table = { .align = "lrlrrrll" };

    table_titles(&table, *subject->metric ? "case|run|backing|huge|pairs|metric|speedup|verdict"
                                          : "case|run|backing|huge|pairs|time|speedup|verdict");
    for (size_t i = 0; i < results->count; i++) {
        const struct result *result = &results->result[i];
        struct word share;

        FORMAT(share.text, "%.0f%%", 100 * result->huge_ratio);
        name_row(&table, results, i);
        cell_if_known(&table, result->huge_ratio, share);
        table_cell(&table, PLAIN, "%s", result->pairs ? show_count(result->pairs).text : "");
        cell_if_known(&table, result->value.estimate,
                      show_value(result->unit, result->value.estimate));
        table_cell(&table, PLAIN, "%s", show_speedup(result->speedup).text);
        verdict_cell(&table, result);
    }
    table_render(text, &table, 2, colour);
}

static void costs(struct text *text, const struct results *results, bool colour)
{
    struct table table = { .align = "lrlrrrrrr" };
    const struct result *baseline = results->result;

    table_titles(&table, "case|run|backing|user|system|faults|peak memory|change|host stalls");
    for (size_t i = 0; i < results->count; i++) {
        const struct result *result = &results->result[i];
        double user = figures_get(&result->details, "user_seconds");
        double system = figures_get(&result->details, "system_seconds");
        double memory = figures_get(&result->details, "peak_memory_bytes");
        double faults = figures_get(&result->counters, "page_faults");
        double stalls = figures_get(&result->counters, "host_compact_stalls"), growth;
        struct word word;

        if (!streq(baseline->name, result->name) || baseline->run != result->run)
            baseline = result;
        if (!result->pairs && result != baseline)
            continue;
        growth = memory / figures_get(&baseline->details, "peak_memory_bytes");
        name_row(&table, results, i);
        cell_if_known(&table, user, show_seconds(user));
        cell_if_known(&table, system, show_seconds(system));
        cell_if_known(&table, faults, show_value(METRIC, faults));
        cell_if_known(&table, memory, show_bytes(memory));
        FORMAT(word.text, growth < 2 ? "%+.0f%%" : "%.1fx",
               growth < 2 ? round(100 * growth) - 100 : growth);
        table_cell(&table, growth > 1.25 ? WARN : PLAIN, "%s",
                   result == baseline || isnan(growth) ? "" : word.text);
        cell_if_known(&table, stalls, show_value(METRIC, stalls));
    }
    text_put(text, "\n");
    table_render(text, &table, 2, colour);
}

/* Whether every case has that to say about that backing. */
static bool is_general(const struct results *results, const struct result *result)
{
    for (size_t i = 0; i < results->count; i++)
        if (streq(results->result[i].backing, result->backing) &&
            !streq(results->result[i].reason, result->reason))
            return false;
    return true;
}

static void reasons(struct text *text, const struct results *results)
{
    bool any = false;

    for (size_t i = 0; i < results->count; i++) {
        CLEANUP(text_free) struct text note = { 0 };
        const struct result *result = &results->result[i], *first = results->result;
        bool general = *result->reason && is_general(results, result);

        if (!*result->reason ||
            (general && (!result_same_case(first, result) || first->run != result->run)))
            continue;
        text_put(text, any ? "" : "\n");
        any = true;
        if (!general && strchr(result->name, '='))
            text_printf(&note, "%s, ", result->name);
        if (!general && result->run)
            text_printf(&note, "run %u, ", result->run);
        text_printf(&note, "%s: %s", result->backing, result->reason);
        text_wrap(text, "  ", note.data, WIDTH);
    }
}

/* As a shell would take it. */
static void put_argument(struct text *text, const char *argument)
{
    CLEANUP(text_free) struct text clean = { 0 };
    const char *quote = !*argument || strpbrk(argument, " \t\n'\"\\$`!&|;<>()[]{}*?#~") ? "'" : "";

    text_clean(&clean, argument);
    text_put(text, quote);
    for (const char *at = text_string(&clean); *at; at++)
        text_printf(text, *at == '\'' ? "'\\%c'" : "%c", *at);
    text_put(text, quote);
}

void comparison_table(struct text *text, const struct subject *subject,
                      const struct results *results, bool colour)
{
    CLEANUP(text_free) struct text title = { 0 };
    bool timed = false;

    for (char *const *argument = subject->command; *argument; argument++) {
        text_put(&title, title.length ? " " : "");
        put_argument(&title, *argument);
    }
    text_tinted(text, BOLD, colour, text_string(&title));
    if (*subject->metric) {
        text_put(text, "\nmetric: ");
        text_clean(text, subject->metric);
        text_printf(text, " (%s is better)", subject->higher_is_better ? "higher" : "lower");
    }
    text_put(text, "\n\n");
    speeds(text, subject, results, colour);
    for (size_t i = 0; i < results->count; i++)
        timed = timed || results->result[i].pairs;
    if (timed)
        costs(text, results, colour);
    reasons(text, results);
}
