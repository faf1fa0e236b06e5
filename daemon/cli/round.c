/* The daemon's child that runs one guarded round. daemon/serve/rounds.c reads its messages. */
#include "probes/bench/round/round.h"

#include <sched.h>

#include "daemon/cli/command.h"
#include "lib/child.h"
#include "lib/log.h"
#include "probes/measure/json.h"
#include "probes/trace/kinds.h"

static void send_item(const char *key, cJSON *item)
{
    cJSON *message = check_alloc(cJSON_CreateObject());

    cJSON_AddItemToObject(message, key, item);
    child_send(message);
}

static void send_result(void *data, const struct result *result)
{
    (void)data;
    send_item("result", result_json(result));
}

static void send_finished(void *data, const struct experiment *experiment)
{
    (void)data;
    send_item("finished", cJSON_CreateString(experiment->name));
}

static void send_probe(void *data, double huge_share)
{
    (void)data;
    send_item("huge_share", cJSON_CreateNumber(huge_share));
}

static void send_outcome(void *blanks, const struct round_outcome *outcome)
{
    if (blanks)
        round_usage_publish(&outcome->usage, blanks);
    send_item("outcome", outcome_json(outcome));
}

int round_command(const struct settings *settings)
{
    CLEANUP(root_close) struct root root;
    CLEANUP(root_close) struct root host;
    char error[REASON_SIZE];
    struct guard guard = { .cpu_budget = settings->round_budget,
                           .stall_budget = settings->round_stall_budget,
                           .deadline = settings->round_deadline,
                           .cpus = settings->round_cpus,
                           .host = &host,
                           .on_change = send_outcome,
                           .data = settings->operands[0] };
    struct bench_request request = { .backings = settings->backing,
                                     .cases = settings->round_cases,
                                     .seed = (uint64_t)(wall_clock() * 1e6),
                                     .guard = &guard,
                                     .interrupted = &interrupted,
                                     .on_result = send_result,
                                     .on_finished = send_finished,
                                     .on_probe = send_probe };

    child_enter(ROUND_PROCESS_NAME, 0);
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }); /* preempts nobody on waking */
    root_open_live(&host, settings->procfs, settings->sysfs);
    if (root_open_live(&root, "/proc", "/sys") < 0 || *host.error)
        return log_error(1, "%s", *host.error ? host.error : root.error);
    send_item("host", host_json(&root));
    if ((!settings->round_probes &&
         !selection_add(&request.selection, settings->round_experiments, error)) ||
        round_run(&request, &root, error) < 0)
        return log_error(1, "%s", error);
    return 0;
}
