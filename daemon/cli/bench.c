#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/cli/repeat.h"
#include "daemon/render/results.h"
#include "daemon/render/text/table.h"
#include "daemon/settings/checks.h"
#include "lib/json.h"
#include "lib/log.h"
#include "probes/measure/json.h"

static int list_experiments(const struct settings *settings)
{
    CLEANUP(text_free) struct text text = { 0 };
    CLEANUP(json_free) cJSON *document = json_document();
    cJSON *list = cJSON_AddArrayToObject(document, "experiments");

    for (size_t i = 0; i < EXPERIMENT_COUNT; i++) {
        CLEANUP(text_free) struct text cases = { 0 };
        cJSON *item = json_append(list);
        char name[16];
        int count = 0;

        for (const char *const *at = experiments[i]->cases; *at; at++)
            text_printf(&cases, "%s%s%s", count++ ? ", " : "", *at,
                        cases_include(experiments[i]->headlines, *at) ? "*" : "");
        FORMAT(name, "%-13s", experiments[i]->name);
        text_wrap(&text, name, experiments[i]->summary, 80);
        text_wrap(&text, "             cases: ", cases.data, 80);
        json_string(item, "name", experiments[i]->name);
        json_string(item, "summary", experiments[i]->summary);
        cJSON_AddItemToObject(item, "cases", cJSON_CreateStringArray(experiments[i]->cases, count));
    }
    text_put(&text, "\n* a headline case, which the daemon's rounds run and export\n");
    if (settings->json) {
        text.length = 0;
        json_render(&text, cJSON_Duplicate(document, true), true);
    }
    return print_text(&text);
}

static bool choose(const struct settings *settings, struct selection *chosen, char *error)
{
    for (char **name = settings->operands; *name; name++)
        if (!selection_add(chosen, *name, error))
            return false;
    for (size_t i = 0; !settings->operand_count && i < EXPERIMENT_COUNT; i++)
        if (settings->sweep ? experiments[i]->swept_case && experiments[i]->scheduled
                            : experiments[i]->scheduled || *settings->cases)
            chosen->experiment[chosen->count++] = experiments[i];
    if (!selection_filter(chosen, settings->cases, error))
        return false;
    for (size_t i = 0; settings->sweep && i < chosen->count; i++) {
        snprintf(error, REASON_SIZE, "%s has nothing to --sweep", chosen->experiment[i]->name);
        if (chosen->experiment[i]->sweep == SWEEP_NONE)
            return false;
    }
    return true;
}

static void keep_result(void *results, const struct result *result)
{
    results_add(results, result);
}

static void pass_progress(void *data, const char *doing)
{
    (void)data;
    show_progress(doing);
}

static int measure(const struct bench_request *request, struct root *root)
{
    const struct results *results = request->data;
    char error[REASON_SIZE];
    int r = bench_run(request, root, error);

    show_progress(NULL);
    if (r < 0)
        return log_error(r == -EINVAL ? EXIT_USAGE : 1, "%s", error);
    if (interrupted)
        return log_error(1, "interrupted after %zu results", results->count);
    for (const struct result *at = results->result; at < END_OF(results->result, results->count);
         at++)
        if (at->status == STATUS_FAILED)
            return log_error(1, "%s %s on %s: %s", at->benchmark, at->name, at->backing,
                             at->reason);
    return 0;
}

static int present(const struct settings *settings, const struct results *results,
                   struct root *root)
{
    CLEANUP(text_free) struct text text = { 0 };
    int status;

    if (settings->json)
        json_render(&text, results_json(results, host_json(root), NAN), true);
    else
        results_table(&text, results, wants_colour());
    status = print_results(&text);
    return save_plot(results, settings->plot) ?: status;
}

int bench_command(const struct settings *settings)
{
    CLEANUP(results_free) struct results results = { 0 };
    CLEANUP(root_close) struct root root;
    char error[REASON_SIZE];
    int status;
    struct bench_request request = { .backings = settings->backing,
                                     .cases = settings->cases,
                                     .size = settings->size,
                                     .piece = settings->piece,
                                     .threads = settings->threads,
                                     .sweep = settings->sweep,
                                     .seed = (uint64_t)(wall_clock() * 1e6),
                                     .interrupted = &interrupted,
                                     .data = &results,
                                     .on_result = keep_result,
                                     .on_progress = pass_progress };

    if (root_open_live(&root, "/proc", "/sys") < 0)
        return log_error(1, "%s", root.error);
    if (settings->list)
        return list_experiments(settings);
    if (!choose(settings, &request.selection, error))
        return log_error(EXIT_USAGE, "%s", error);
    if (!can_save(settings->plot))
        return EXIT_USAGE;
    catch_interrupts();
    status = settings->repeat > 1 ? run_repeatedly(settings, &results) : measure(&request, &root);
    if (status && !results.count && !interrupted)
        return status;
    return present(settings, &results, &root) ?: status;
}
