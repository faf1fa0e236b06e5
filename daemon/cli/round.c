/* The daemon's child that runs one guarded round. daemon/serve/rounds.c reads its messages. */
#include "daemon/cli/command.h"
#include "daemon/settings/checks.h"
#include "lib/child.h"
#include "lib/json.h"
#include "lib/log.h"
#include "probes/results/json.h"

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

static void send_stall(uint64_t compactions, double seconds)
{
    cJSON *stall = check_alloc(cJSON_CreateObject());

    json_count(stall, "compactions", compactions);
    json_real(stall, "seconds", seconds);
    send_item("stall", stall);
}

static void send_skip(const struct guard *guard)
{
    cJSON *skip = check_alloc(cJSON_CreateObject());

    json_count(skip, "reason", guard->skip);
    json_string(skip, "detail", guard->detail);
    send_item("skip", skip);
}

int round_command(const struct settings *settings)
{
    CLEANUP(root_close) struct root root;
    char error[REASON_SIZE];
    struct guard guard = { .cpu_budget = settings->round_budget,
                           .stall_budget = settings->round_stall_budget,
                           .cpus = settings->round_cpus,
                           .on_stall = send_stall };
    struct bench_request request = { .backings = settings->backing,
                                     .cases = settings->round_cases,
                                     .seed = (uint64_t)(wall_clock() * 1e6),
                                     .guard = &guard,
                                     .interrupted = &interrupted,
                                     .on_result = send_result,
                                     .on_finished = send_finished };

    child_enter("thpmon-round", 0);
    if (root_open_live(&root, "/proc", "/sys") < 0)
        return log_error(1, "%s", root.error);
    send_item("host", host_json(&root));
    if (!choose_experiments(&request, settings->round_experiments, error) ||
        bench_run(&request, &root, error) < 0)
        return log_error(1, "%s", error);

    /* Stalls call for backing off, whatever else has stopped the round since. */
    if (guard.stalled >= guard.stall_budget) {
        guard.skip = SKIP_NONE;
        guard_stop(&guard, SKIP_STALLS, "asking for huge pages stalled for %s",
                   show_seconds(guard.stalled).text);
    }
    if (guard.skip)
        send_skip(&guard);
    return 0;
}
