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
    void (*seen)(struct daemon *daemon, const struct tick *tick);
};

static void say_change(const struct finding *before, const struct finding *after)
{
    static const int priorities[] = { LOG_NOTICE, LOG_NOTICE, LOG_WARNING, LOG_ERR };

    if (!after->severity)
        log_message(LOG_NOTICE, "finding %s ended", after->id);
    else
        log_message(priorities[after->severity], "finding %s %s (%s): %s", after->id,
                    before->severity ? "changed" : "started", severity_names[after->severity],
                    after->summary);
}

/* A capture stands still, and is judged since boot. A --root whose counters move is a host. */
static struct view open_view(struct daemon *daemon, const struct snapshot *now)
{
    const struct judge *judge = daemon->judge;
    bool is_capture = !root_is_live(&daemon->root) && !judge->history.moved;
    struct view view = view_open(daemon->settings, now, is_capture ? NULL : &judge->history,
                                 daemon->settings->judge_window);

    view.results = rounds_results(daemon);
    view.streaks = &judge->streaks;
    if (*rounds_trouble(daemon))
        view.no_benchmarks = rounds_trouble(daemon);
    else if (!view.results->count)
        view.no_benchmarks = "the first round has not ended";
    if (!daemon_tracer(daemon))
        view.no_tracing = why_untraced(daemon->settings, "stalls are not traced; the log says why");
    return view;
}

static double report_time(const struct daemon *daemon)
{
    return root_is_live(&daemon->root) ? wall_clock() : NAN;
}

static void take_reading(struct daemon *daemon, bool own)
{
    const struct settings *settings = daemon->settings;
    const struct snapshot *now = daemon_collect(daemon, NULL);
    struct judge *judge = daemon->judge;
    CLEANUP(view_close) struct view view;

    history_fit(&judge->history, settings->judge_interval, settings->judge_window,
                2 * settings->sustained);
    history_add(&judge->history, now, monotonic(), own);
    history_add_stalls(&judge->history, daemon_tracer(daemon), &judge->stall_cursor, own);
    streaks_update(&judge->streaks, rounds_results(daemon), settings->slower_ratio);
    view = open_view(daemon, now);

    /* A running round's buffers would pass for the host's own use of memory. */
    if (!rounds_running(daemon))
        engine_judge(&judge->engine, &view, judge->history.time, report_time(daemon));
    if (judge->seen) {
        CLEANUP(report_free) struct report report = { 0 };

        engine_report(&judge->engine, &view, report_time(daemon), &report);
        judge->seen(daemon, &(struct tick){ wall_clock(), now, &report, own });
    }
}

static void on_timer(void *data)
{
    struct daemon *daemon = data;

    timer_set(&daemon->judge->timer, daemon->loop, daemon->settings->judge_interval, on_timer,
              daemon);
    take_reading(daemon, rounds_running(daemon));
}

static void before_round(struct daemon *daemon)
{
    take_reading(daemon, false);
}

static void after_round(struct daemon *daemon)
{
    take_reading(daemon, true);
}

/* Also after a reload, so that new thresholds and a new interval apply at once. */
static void read_soon(struct daemon *daemon)
{
    timer_set(&daemon->judge->timer, daemon->loop, 0, on_timer, daemon);
}

static int start(struct daemon *daemon)
{
    daemon->judge = check_alloc(calloc(1, sizeof *daemon->judge));
    daemon->judge->engine.on_change = say_change;
    rounds_watch(daemon, (struct round_hooks){ before_round, after_round });
    take_reading(daemon, false);
    read_soon(daemon);
    return 0;
}

static void collect(struct daemon *daemon, struct snapshot *snapshot, const char *scraper)
{
    (void)scraper;
    for (size_t i = 0; daemon->judge && i < RULE_COUNT; i++) {
        const struct finding *finding = &daemon->judge->engine.rule[i].finding;

        if (finding->severity)
            snapshot_count(snapshot, M_FINDING,
                           LABELS(finding->id, severity_names[finding->severity]), 1);
    }
}

static void stop(struct daemon *daemon)
{
    struct judge *judge = daemon->judge;

    if (!judge)
        return;
    rounds_watch(daemon, (struct round_hooks){ 0 });
    timer_cancel(&judge->timer);
    history_free(&judge->history);
    engine_free(&judge->engine);
    report_free(&judge->report);
    free(judge);
    daemon->judge = NULL;
}

const struct part judge_part = {
    .start = start, .collect = collect, .reload = read_soon, .stop = stop
};

const struct report *judge_report(struct daemon *daemon)
{
    struct judge *judge = daemon->judge;
    CLEANUP(view_close) struct view view = open_view(daemon, daemon_collect(daemon, NULL));

    engine_report(&judge->engine, &view, report_time(daemon), &judge->report);
    add_status(&judge->report, &view);
    return &judge->report;
}

void judge_watch(struct daemon *daemon,
                 void (*seen)(struct daemon *daemon, const struct tick *tick))
{
    daemon->judge->seen = seen;
}
