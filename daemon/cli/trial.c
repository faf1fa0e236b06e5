#include "daemon/render/trial.h"

#include "daemon/advice/service_steps.h"
#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/cli/trial_worker.h"
#include "lib/log.h"
#include "probes/measure/json.h"
#include "probes/services/inspect.h"
#include "probes/services/target.h"

static bool is_agreed(const struct settings *settings, const struct trial *trial)
{
    CLEANUP(text_free) struct text plan = { 0 };
    char answer[16] = "";

    trial_plan_text(&plan, trial);
    fprintf(stderr, "%s%s", plan.data, settings->yes || settings->control ? "\n" : "Go on? [y/N] ");
    if (settings->yes || settings->control)
        return true;
    if (!fgets(answer, sizeof answer, stdin) || !isatty(STDIN_FILENO))
        fputs("\n", stderr);
    answer[strcspn(answer, "\r\n")] = '\0';
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

/* The service is read as the trial has left it. A result gets saved and passed on, so its steps
 * hold none of the service's own options. */
static void advise_on_outcome(struct steps *lasting, const struct trial *trial,
                              const struct process_group *group)
{
    CLEANUP(text_free) struct text storage = { 0 };
    enum verdict verdict = trial->outcome.verdict;
    struct service_scan scan;
    struct advised_service advised;
    struct service_change change;

    if (trial->is_control || (verdict != FASTER && verdict != SLOWER))
        return;
    if (verdict == FASTER && stats_verdict(trial->outcome.latency) == SLOWER)
        return;
    scan = services_inspect(trial->root, group, 1, INFINITY, &storage);
    advised = service_in_scan(&scan, scan.service);
    change = verdict == FASTER ? change_for_huge_pages(scan.service, &scan.paging)
                               : change_for_base_pages(scan.service, &scan.paging, false);
    advise_change(lasting, &advised, &change);
}

static int run_trial(const struct settings *settings, struct trial *trial,
                     const struct process_group *group)
{
    CLEANUP(steps_free) struct steps lasting = { 0 };
    CLEANUP(text_free) struct text text = { 0 };
    int status;

    if (!trial_worker_start(&status))
        return status;
    trial_run(trial);
    show_progress(NULL);
    advise_on_outcome(&lasting, trial, group);
    if (settings->json) {
        CLEANUP(text_free) struct text verdict = { 0 };

        trial_verdict_text(&verdict, trial, false);
        fputs(verdict.data, stderr);
        json_render(&text, trial_json(trial, &lasting, host_json(trial->root)), true);
    } else {
        trial_text(&text, trial, &lasting, wants_colour());
    }
    if (*trial->stopped)
        log_message(LOG_ERR, "stopped early: %s", trial->stopped);
    if (!trial_left_as_found(trial)) {
        CLEANUP(text_free) struct text traces = { 0 };

        trial_traces_text(&traces, &trial->traces);
        log_message(LOG_ERR, "%s is not as it was: %s", trial->name, traces.data);
    }
    return print_results(&text) ?: *trial->stopped || !trial_left_as_found(trial);
}

/* Without a terminal, a line now and then. */
static void report_progress(const char *doing)
{
    static double last;

    show_progress(doing);
    if (isatty(STDERR_FILENO) || monotonic() - last < 10)
        return;
    last = monotonic();
    log_message(LOG_INFO, "%s", doing);
}

static int try_service(const struct settings *settings, struct root *root,
                       const struct process_group *group)
{
    CLEANUP(free_pointer) char *name = clean_dup(group->name);
    CLEANUP(process_list_free) struct process_list processes = { 0 };
    CLEANUP(trial_free)
    struct trial trial = { .root = root,
                           .name = name,
                           .cgroup = group->cgroup,
                           .counter = settings->counter,
                           .latency = settings->latency,
                           .budget = settings->trial_budget,
                           .max_pause = settings->max_pause,
                           .is_control = settings->control,
                           .ignores_policy = settings->ignore_policy,
                           .interrupted = &interrupted,
                           .gives_up = &trial_gives_up,
                           .progress = report_progress };
    bool is_possible;
    char error[REASON_SIZE];

    for (size_t i = 0; i < group->count; i++)
        process_list_add(&processes, &group->member[i].process);
    is_possible = trial_prepare(&trial, &processes, error);
    show_progress(NULL);
    if (!is_possible)
        return log_error(
            EXIT_FAILURE,
            "no trial of %s: %s. thpmon compare --server measures it by restarting a copy", name,
            error);
    if (!trial_try_counter(&trial, error))
        return log_error(EXIT_FAILURE, "%s", error);
    if (!is_agreed(settings, &trial))
        return log_error(EXIT_FAILURE, "nothing was changed; answer y, or pass --yes");
    return run_trial(settings, &trial, group);
}

int trial_command(const struct settings *settings)
{
    CLEANUP(groups_free) struct process_groups groups = { 0 };
    CLEANUP(group_free) struct process_group group = { 0 };
    CLEANUP(text_free) struct text problem = { 0 };
    CLEANUP(root_close) struct root root;

    pods_load(settings->pod_links);
    if (root_open_live(&root, "/proc", "/sys") < 0 || groups_read(&root, &groups) < 0)
        return log_error(EXIT_FAILURE, "%s", root.error);
    if (settings->operand_count != 1)
        return log_error(EXIT_USAGE, "trial needs one target, as in: thpmon trial redis-server");
    if (target_find(&groups, settings->operands[0], &group, &problem))
        return try_service(settings, &root, &group);
    fprintf(stderr, "thpmon: %s\n", problem.data);
    return EXIT_USAGE;
}
