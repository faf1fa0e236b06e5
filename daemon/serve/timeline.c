#include "daemon/serve/timeline.h"

#include "daemon/serve/judge.h"
#include "daemon/serve/rounds.h"
#include "daemon/serve/tracing.h"

/* There is a reading at each end of a round, so one flag fits all stalls since the last. */
static void take_stalls(struct service *service, bool own_round)
{
    struct tracer *tracer = service_tracer(service);
    const struct stall *stall;

    if (!tracer)
        return;
    tracer_read(tracer);
    while ((stall = tracer_next_stall(tracer, &service->timeline->stall_cursor)))
        timeline_add_stall(service->timeline, stall, own_round);
}

static void on_tick(struct service *service, const struct tick *tick)
{
    timeline_add(service->timeline, &(struct reading){ tick->time, monotonic(), tick->snapshot,
                                                       tick->report, tick->own_round });
    take_stalls(service, tick->own_round);
}

static int start(struct service *service)
{
    service->timeline = must(calloc(1, sizeof *service->timeline));
    judge_watch(service, on_tick);
    return 0;
}

static void stop(struct service *service)
{
    if (!service->timeline)
        return;
    judge_watch(service, NULL);
    timeline_free(service->timeline);
    free(service->timeline);
    service->timeline = NULL;
}

const struct part timeline_part = { .start = start, .stop = stop };

struct minutes service_minutes(struct service *service, double seconds)
{
    take_stalls(service, rounds_running(service));
    return timeline_recent(service->timeline, seconds, monotonic());
}
