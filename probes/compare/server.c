#include "probes/compare/server.h"

#define SECONDS_TO_START 60 /* without --timeout */
#define SECONDS_BETWEEN_TRIES 0.05
#define QUIET_SECONDS 1.0 /* without --ready */
#define QUIET_TICKS 3

/* Its first process may end well, having started a daemon. */
static bool is_running(struct keeper *keeper)
{
    bool alive;

    keeper_wait(keeper, 0);
    alive = keeper_reap(keeper);
    tree_list(&keeper->root, &keeper->tree, keeper->pid, false);
    if (keeper->stopping)
        run_fail(keeper->run, "interrupted");
    else if (keeper->server_status)
        run_fail_by_status(keeper->run, "the server", keeper->server_status);
    else if (!alive)
        run_fail(keeper->run, "the server ended, and left no process: it must run until it is "
                              "stopped, and not through systemd or a container engine");
    return !*keeper->run->failure;
}

static void pause_for(struct keeper *keeper, double seconds)
{
    for (double end = monotonic() + seconds; monotonic() < end && !keeper->stopping;)
        keeper_wait(keeper, end);
}

static bool says_ready(struct keeper *keeper, double deadline)
{
    const char *const arguments[] = { "/bin/sh", "-c", keeper->program->ready, NULL };
    struct spawn spawn = keeper_shell(keeper, arguments, READY_OUTPUT);

    spawn.may_gain_privileges = true;
    keeper->pid = keeper_spawn(keeper, &spawn, "--ready", false);
    keeper_await(keeper, deadline, false);
    if (!keeper->pid && keeper->status)
        pause_for(keeper, SECONDS_BETWEEN_TRIES);
    return !keeper->pid && !keeper->status;
}

static double ticks_used(const struct keeper *keeper)
{
    double ticks = 0;

    for (size_t i = 0; i < keeper->tree.count; i++)
        ticks += (double)keeper->tree.process[i].cpu_ticks;
    return ticks;
}

static bool is_quiet(struct keeper *keeper)
{
    double before = ticks_used(keeper);

    pause_for(keeper, QUIET_SECONDS);
    return is_running(keeper) && fabs(ticks_used(keeper) - before) <= QUIET_TICKS;
}

void server_start(struct keeper *keeper)
{
    const struct program *program = keeper->program;
    const char *const arguments[] = { "/bin/sh", "-c", program->server, NULL };
    struct spawn spawn = keeper_shell(keeper, arguments, SERVER_OUTPUT);
    double allowed = program->timeout > 0 ? program->timeout : SECONDS_TO_START;
    double deadline = monotonic() + allowed;

    keeper->counting = true;
    keeper->server = keeper_spawn(keeper, &spawn, "--server", true);
    while (is_running(keeper) &&
           !(*program->ready ? says_ready(keeper, deadline) : is_quiet(keeper)))
        if (monotonic() >= deadline)
            run_fail(keeper->run, "the server was not ready after %s (--timeout): %s",
                     show_seconds(allowed).text,
                     *program->ready ? "--ready did not succeed"
                                     : "it did not come to rest, so give --ready");
    if (is_running(keeper))
        keeper_sample(keeper);
}

void server_check(struct keeper *keeper)
{
    char client_failure[REASON_SIZE];

    /* A client fails when its server dies, and the second is the cause. */
    FORMAT(client_failure, "%s", keeper->run->failure);
    *keeper->run->failure = '\0';
    if (is_running(keeper))
        keeper_sample(keeper);
    if (*client_failure)
        run_fail(keeper->run, "%s", client_failure);
}
