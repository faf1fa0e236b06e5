#include "daemon/serve/judge.h"

#include "daemon/findings/engine.h"
#include "daemon/serve/rounds.h"
#include "daemon/serve/tracing.h"
#include "lib/log.h"

struct judge {
    struct timer timer;
    struct history history;
    struct streaks streaks;
    struct engine engine;
    struct report report;
    uint64_t stall_cursor;
    void (*seen)(struct service *service, const struct tick *tick);
};

static void say_change(const struct finding *before, const struct finding *after)
{
    static const int priorities[] = { LOG_NOTICE, LOG_NOTICE, LOG_WARNING, LOG_ERR };

    if (!after->severity)
        say(LOG_NOTICE, "finding %s ended", after->id);
    else
        say(priorities[after->severity], "finding %s %s (%s): %s", after->id,
            before->severity ? "changed" : "started", severity_names[after->severity],
            after->summary);
}

/* A capture stands still, and is judged since boot. A --root whose counters move is a host. */
static struct view open_view(struct service *service, const struct snapshot *now)
{
    const struct judge *judge = service->judge;
    bool is_capture = !root_is_live(&service->root) && !judge->history.moved;
    struct view view = view_open(service->settings, now, is_capture ? NULL : &judge->history,
                                 service->settings->judge_window);

    view.results = rounds_results(service);
    view.streaks = &judge->streaks;
    if (*rounds_trouble(service))
        view.no_benchmarks = rounds_trouble(service);
    else if (!view.results->count)
        view.no_benchmarks = "the first round has not ended";
    if (!service_tracer(service))
        view.no_tracing =
            why_untraced(service->settings, "stalls are not traced; the log says why");
    return view;
}

static double report_time(const struct service *service)
{
    return root_is_live(&service->root) ? wall_clock() : NAN;
}

static void take_reading(struct service *service, bool own)
{
    const struct settings *settings = service->settings;
    const struct snapshot *now = service_collect(service, NULL);
    struct judge *judge = service->judge;
    CLEANUP(view_close) struct view view;

    history_fit(&judge->history, settings->judge_interval, settings->judge_window,
                2 * settings->sustained);
    history_add(&judge->history, now, monotonic(), own);
    history_add_stalls(&judge->history, service_tracer(service), &judge->stall_cursor, own);
    streaks_update(&judge->streaks, rounds_results(service), settings->slower_ratio);
    view = open_view(service, now);

    /* A running round's buffers would pass for the host's own use of memory. */
    if (!rounds_running(service))
        engine_judge(&judge->engine, &view, judge->history.time, report_time(service));
    if (judge->seen) {
        CLEANUP(report_free) struct report report = { 0 };

        engine_report(&judge->engine, &view, report_time(service), &report);
        judge->seen(service, &(struct tick){ wall_clock(), now, &report, own });
    }
}

static void on_timer(void *data)
{
    struct service *service = data;

    timer_set(&service->judge->timer, service->loop, service->settings->judge_interval, on_timer,
              service);
    take_reading(service, rounds_running(service));
}

static void before_round(struct service *service)
{
    take_reading(service, false);
}

static void after_round(struct service *service)
{
    take_reading(service, true);
}

/* Also after a reload, so that new thresholds and a new interval apply at once. */
static void read_soon(struct service *service)
{
    timer_set(&service->judge->timer, service->loop, 0, on_timer, service);
}

static int start(struct service *service)
{
    service->judge = must(calloc(1, sizeof *service->judge));
    service->judge->engine.on_change = say_change;
    rounds_watch(service, (struct round_hooks){ before_round, after_round });
    take_reading(service, false);
    read_soon(service);
    return 0;
}

static void collect(struct service *service, struct snapshot *snapshot, const char *scraper)
{
    (void)scraper;
    for (size_t i = 0; service->judge && i < RULE_COUNT; i++) {
        const struct finding *finding = &service->judge->engine.rule[i].finding;

        if (finding->severity)
            snapshot_count(snapshot, M_FINDING,
                           LABELS(finding->id, severity_names[finding->severity]), 1);
    }
}

static void stop(struct service *service)
{
    struct judge *judge = service->judge;

    if (!judge)
        return;
    rounds_watch(service, (struct round_hooks){ 0 });
    timer_cancel(&judge->timer);
    history_free(&judge->history);
    engine_free(&judge->engine);
    report_free(&judge->report);
    free(judge);
    service->judge = NULL;
}

const struct part judge_part = {
    .start = start, .collect = collect, .reload = read_soon, .stop = stop
};

const struct report *judge_report(struct service *service)
{
    struct judge *judge = service->judge;
    CLEANUP(view_close) struct view view = open_view(service, service_collect(service, NULL));

    engine_report(&judge->engine, &view, report_time(service), &judge->report);
    add_status(&judge->report, &view);
    return &judge->report;
}

void judge_watch(struct service *service,
                 void (*seen)(struct service *service, const struct tick *tick))
{
    service->judge->seen = seen;
}
