#include "daemon/serve/timeline.h"

#include "daemon/serve/judge.h"
#include "daemon/serve/rounds.h"
#include "daemon/serve/tracing.h"

/* There is a reading at each end of a round, so one flag fits all stalls since the last. */
static void take_stalls(struct daemon *daemon, bool own_round)
{
    struct tracer *tracer = daemon_tracer(daemon);
    const struct stall *stall;

    if (!tracer)
        return;
    tracer_read(tracer);
    while ((stall = tracer_next_stall(tracer, &daemon->timeline->stall_cursor)))
        timeline_add_stall(daemon->timeline, stall, own_round);
}

static void on_tick(struct daemon *daemon, const struct tick *tick)
{
    timeline_add(daemon->timeline, &(struct reading){ tick->time, monotonic(), tick->snapshot,
                                                      tick->report, tick->own_round });
    take_stalls(daemon, tick->own_round);
}

static int start(struct daemon *daemon)
{
    daemon->timeline = check_alloc(calloc(1, sizeof *daemon->timeline));
    judge_watch(daemon, on_tick);
    return 0;
}

static void stop(struct daemon *daemon)
{
    if (!daemon->timeline)
        return;
    judge_watch(daemon, NULL);
    timeline_free(daemon->timeline);
    free(daemon->timeline);
    daemon->timeline = NULL;
}

const struct part timeline_part = { .start = start, .stop = stop };

struct minutes service_minutes(struct daemon *daemon, double seconds)
{
    take_stalls(daemon, rounds_running(daemon));
    return timeline_recent(daemon->timeline, seconds, monotonic());
}
