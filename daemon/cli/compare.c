#include <sys/ioctl.h>
#include <sys/stat.h>

#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/cli/variants.h"
#include "daemon/render/results.h"
#include "lib/log.h"
#include "probes/measure/json.h"

static int choose_backings(struct root *root, const char *list, struct backings *backings)
{
    char error[REASON_SIZE];
    struct host host;

    host_read(root, &host);
    if (backings_parse(root, &host, list, true, backings, error) < 0)
        return log_error(EXIT_USAGE, "--backing: %s", error);
    return 0;
}

/* Each run must be able to read the input from its start. */
static int check_input(const struct settings *settings, size_t count,
                       const struct comparison *common)
{
    struct stat status;
    int waiting = 0;

    if (!*settings->input) {
        if (!isatty(STDIN_FILENO) && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0)
            log_message(LOG_WARNING,
                        "standard input is not passed to the program: use --input FILE");
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        CLEANUP(variant_free) struct comparison variant = *common;

        variant_apply(&variant, settings, i);
        if (access(variant.program.input, R_OK) < 0 || stat(variant.program.input, &status) < 0)
            return log_error(EXIT_USAGE, "--input %s: %s", variant.program.input, strerror(errno));
        if (!S_ISREG(status.st_mode))
            return log_error(EXIT_USAGE,
                             "--input %s: every run reads it, so it must be a plain file",
                             variant.program.input);
    }
    return 0;
}

/* Returns whether every run succeeded. A variant that fails is left out of the later repeats. */
static bool measure(const struct settings *settings, struct root *root, size_t count,
                    const struct comparison *common, struct results *results)
{
    bool failed[MAX_VARIANTS] = { 0 }, succeeded = true;

    for (size_t turn = 0; turn < settings->repeat * count && !interrupted; turn++) {
        CLEANUP(variant_free) struct comparison variant = *common;
        size_t first = results->count, index = turn % count;

        if (failed[index])
            continue;
        variant_apply(&variant, settings, index);
        failed[index] = !comparison_run(root, &variant, results);
        succeeded = succeeded && !failed[index];
        show_progress(NULL);
        for (size_t i = first; i < results->count; i++) {
            struct result *result = &results->result[i];

            result->run = settings->repeat > 1 ? (unsigned)(turn / count + 1) : 0;
            if (result->status == STATUS_FAILED && i < first + common->backings->count)
                log_message(LOG_ERR, "%s%son %s: %s", count > 1 ? result->name : "",
                            count > 1 ? " " : "", result->backing, result->reason);
        }
    }
    if (interrupted)
        log_message(LOG_ERR, "interrupted: the results are from the pairs that were finished");
    return succeeded && !interrupted;
}

static int present(const struct settings *settings, struct root *root,
                   const struct results *results, const char *program_name)
{
    CLEANUP(text_free) struct text text = { 0 };
    struct compared_program program = { .command = (const char *const *)settings->operands,
                                        .environment = settings->environment.item,
                                        .metric = settings->metric,
                                        .server = settings->server,
                                        .name = program_name,
                                        .higher_is_better = settings->higher_is_better };
    int status;

    if (settings->json)
        json_render(&text, comparison_json(&program, results, host_json(root)), true);
    else
        comparison_table(&text, &program, results, wants_colour());
    status = print_results(&text);
    return save_plot(results, settings->plot) ?: status;
}

static int compare(const struct settings *settings, struct root *root,
                   const struct printed_figure *figures, size_t figure_count)
{
    CLEANUP(results_free) struct results results = { 0 };
    char error[REASON_SIZE], program_name[PROGRAM_NAME_SIZE] = "";
    struct backings backings;
    struct comparison comparison = {
        .program = { .figure = figures,
                     .figure_count = figure_count,
                     .timeout = settings->run_timeout,
                     .verbose = settings->show_output,
                     .interrupted = &interrupted },
        .backings = &backings,
        .program_name = program_name,
        .pairs = settings->runs,
        .budget = settings->run_budget,
        .progress = settings->show_output ? NULL : show_progress,
    };
    int status = choose_backings(root, settings->backing, &backings);
    size_t count;
    bool succeeded;

    if (status)
        return status;
    count = variants_count(settings, &backings, error);
    if (!count)
        return log_error(EXIT_USAGE, "%s", error);
    status = check_input(settings, count, &comparison);
    if (status)
        return status;
    if (!can_save(settings->plot))
        return EXIT_USAGE;
    catch_interrupts();
    succeeded = measure(settings, root, count, &comparison, &results);
    return present(settings, root, &results, program_name) ?: !succeeded;
}

/* `given` is REGEX, or with `is_named` NAME=REGEX. */
static int add_figure(struct printed_figure *figures, size_t *count, const char *flag,
                      const char *given, bool is_named, bool higher_is_better)
{
    size_t length =
        is_named
            ? strspn(given, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-")
            : 0;
    struct printed_figure figure = { .flag = flag, .higher_is_better = higher_is_better };
    char error[REASON_SIZE];

    if (*count == MAX_METRICS)
        return log_error(EXIT_USAGE, "%s: more than %d figures", flag, MAX_METRICS);
    if (is_named && (!length || length >= sizeof figure.name || given[length] != '='))
        return log_error(EXIT_USAGE, "%s %.60s: expected NAME=REGEX, as in 'p99=p99: ([0-9.]+)'",
                         flag, given);
    FORMAT(figure.name, "%.*s", (int)length, given);
    for (size_t i = 0; i < *count; i++)
        if (streq(figures[i].name, figure.name))
            return log_error(EXIT_USAGE, "%s: two figures are named %s", flag, figure.name);
    figures[*count] = figure;
    if (!metric_compile(&figures[*count].pattern, given + length + is_named, error))
        return log_error(EXIT_USAGE, "%s: %s", flag, error);
    ++*count;
    return 0;
}

int compare_command(const struct settings *settings)
{
    CLEANUP(root_close) struct root root;
    struct printed_figure figures[MAX_METRICS];
    size_t count = 0;
    int status = 0;

    if (root_open_live(&root, "/proc", "/sys") < 0)
        return log_error(EXIT_FAILURE, "%s", root.error);
    if (!settings->operand_count)
        return log_error(EXIT_USAGE,
                         *settings->server
                             ? "compare --server needs a client, after --"
                             : "compare needs a command, as in: thpmon compare -- sort FILE");
    if (!*settings->metric && settings->higher_is_better)
        return log_error(EXIT_USAGE, "--higher-is-better needs --metric: less wall time is better");
    if (*settings->ready && !*settings->server)
        return log_error(EXIT_USAGE, "--ready needs --server");
    if (*settings->metric)
        status = add_figure(figures, &count, "--metric", settings->metric, false,
                            settings->higher_is_better);
    for (size_t i = 0; !status && i < settings->higher.count; i++)
        status = add_figure(figures, &count, "--higher", settings->higher.item[i], true, true);
    for (size_t i = 0; !status && i < settings->lower.count; i++)
        status = add_figure(figures, &count, "--lower", settings->lower.item[i], true, false);
    status = status ?: compare(settings, &root, figures, count);
    while (count--)
        regfree(&figures[count].pattern);
    return status;
}
