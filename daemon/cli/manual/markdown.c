/* docs/metrics.md and docs/options.md. */
#include "daemon/cli/manual/manual.h"
#include "daemon/render/metrics.h"

#define GENERATED "<!-- Made by `make docs` from the tables in %s. -->\n\n"

/* Prose, with nothing in it taken for markup. */
static void put_plain(struct text *text, const char *words)
{
    for (; *words; words++) {
        if (*words == '\n')
            text_put(text, "\n");
        text_printf(text, "%s%c", strchr("*<|\\", *words) ? "\\" : "", *words);
    }
}

static void put_section(struct text *text, const char *title)
{
    text_printf(text, "\n## %s\n\n| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n",
                title);
}

static void put_metric(struct text *text, const struct metric *metric)
{
    text_printf(text, "| `%s` | %s |", metric->name, metric_type_names[metric->type]);
    for (const char *const *key = metric->keys; *key; key++)
        if (**key != '<')
            text_printf(text, " `%s`", *key);
    text_put(text, " | ");
    put_plain(text, metric->help);
    text_put(text, " |\n");
}

void markdown_metrics(struct text *text)
{
    static const struct {
        const char *section;
        enum metric_id metric;
    } rows[] = {
#define SECTION(title) { .section = (title) },
#define METRIC(id, ...) { .metric = M_##id },
#include "probes/metrics/metrics.def"
    };

    text_printf(text, "# Metrics\n\n" GENERATED, "probes/metrics/");
    text_put(text,
             "`GET /metrics`, `GET /metrics.json` and `thpmon metrics` give these. What could not\n"
             "be read is left out, never given as 0, and `thpmon_collector_success` says so.\n"
             "`page_size` is in bytes. `<name>` is the kernel's name of a counter: every one for\n"
             "THP, compaction, migration, NUMA and allocation stalls, with faults, swapping and\n"
             "OOM kills.\n");
    for (size_t i = 0; i < LENGTH(rows); i++) {
        if (rows[i].section)
            put_section(text, rows[i].section);
        else
            put_metric(text, &metrics[rows[i].metric]);
    }
}

static void put_command(struct text *text, const struct command *command)
{
    bool is_daemon = command->bit == SERVE;

    text_printf(text, "\n## thpmon %s\n\n    thpmon %s [FLAGS]%s%s\n\n%s.%s", command->name,
                command->name, command->operands ? " " : "", command->operands ?: "",
                command->summary, command->details ? " " : "");
    put_plain(text, command->details ?: "");
    text_printf(text, "\n\n| Flag | Meaning |%s\n|---|---|%s\n", is_daemon ? " Reloads |" : "",
                is_daemon ? "---|" : "");
    FOR_OPTIONS (row, command) {
        CLEANUP(text_free) struct text meaning = { 0 };

        text_put(text, "| `");
        help_flag(text, row);
        text_put(text, "` | ");
        help_meaning(&meaning, row);
        put_plain(text, meaning.data);
        text_put(text, !is_daemon ? " |\n" : row->reloads ? " | yes |\n" : " | |\n");
    }
}

void markdown_options(struct text *text)
{
    text_printf(text, "# Commands and options\n\n" GENERATED, "daemon/settings/");
    text_put(text, UNITS_RULE "\n\n" CONFIG_RULE "\n\n");
    text_put(text, "## Exit statuses\n\n| Status | Meaning |\n|---|---|\n");
#define EXIT_STATUS(status, meaning) text_put(text, "| " status " | " meaning " |\n");
#include "daemon/cli/manual/exit_statuses.def"
    FOR_COMMANDS (command)
        put_command(text, command);
}
