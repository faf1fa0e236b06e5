#include "daemon/serve/judge.h"

#include "daemon/findings/engine.h"
#include "daemon/render/status.h"
#include "daemon/serve/history.h"
#include "daemon/serve/rounds.h"
#include "daemon/serve/scans.h"
#include "daemon/serve/tracing.h"
#include "lib/log.h"
#include "probes/own_round/facts.h"

/* The rules fall into step with the scrapes and use their readings, so that the timer fires only
 * when none comes. In intervals since the latest reading: */
#define SCRAPE_TO_JOIN (1.0 / 3)
#define SCRAPE_IN_STEP 0.95
#define WAIT_FOR_SCRAPE 1.1

struct judge {
    struct timer timer;
    struct roundless_facts roundless;
    struct delta_reader reader;
    struct window window;
    struct streaks streaks;
    struct engine engine;
    struct report report;
    double scraped;       /* when, on the monotonic clock */
    bool follows_scrapes; /* the latest reading was a scrape's */
    double round_started; /* seconds since 1970 */
};

static void log_change(const struct finding *finding, enum severity before)
{
    static const int priorities[] = { LOG_NOTICE, LOG_NOTICE, LOG_WARNING, LOG_ERR };
    const char *prefix = subject_prefixes[finding->subject.kind], *name = finding->subject.name;

    if (!finding->severity)
        log_message(LOG_NOTICE, "finding %s ended%s%s", finding->id, prefix, name);
    else
        log_message(finding->muted ? LOG_INFO : priorities[finding->severity],
                    "finding %s %s (%s%s)%s%s: %s", finding->id, before ? "changed" : "started",
                    severity_names[finding->severity], finding->muted ? ", muted" : "", prefix,
                    name, finding->summary);
}

const struct facts *judge_facts(struct daemon *daemon)
{
    struct round_usage rounds = rounds_usage(daemon);

    return facts_without_round(&daemon->judge->roundless, &daemon->sources.facts, &rounds);
}

/* If the counters of a --root never change, use the totals since boot. */
static struct rule_input gather_input(struct daemon *daemon, const struct facts *facts)
{
    const struct judge *judge = daemon->judge;
    bool since_boot = !root_is_live(&daemon->root) && !judge->reader.has_grown;
    struct rule_input input =
        rule_input_new(daemon->settings, facts, since_boot ? NULL : &judge->window,
                       daemon->settings->judge_window);

    input.results = rounds_results(daemon);
    input.streaks = &judge->streaks;
    if (*rounds_trouble(daemon))
        input.no_benchmarks = rounds_trouble(daemon);
    else if (!input.results->count)
        input.no_benchmarks = "the first round has not ended";
    if (!daemon_tracer(daemon))
        input.no_tracing =
            why_untraced(daemon->settings, "stalls are not traced; the log says why");
    return input;
}

static double report_time(const struct daemon *daemon)
{
    return root_is_live(&daemon->root) ? wall_clock() : NAN;
}

/* Judges what the sources have just read. `in_round`: a round has run since the reading before. */
static void judge_reading(struct daemon *daemon, bool in_round)
{
    const struct settings *settings = daemon->settings;
    struct round_usage rounds = rounds_usage(daemon);
    struct judge *judge = daemon->judge;
    CLEANUP(rule_input_free) struct rule_input input;
    CLEANUP(delta_free) struct delta delta;
    const struct facts *facts = judge_facts(daemon);

    delta = delta_read(&judge->reader, facts, daemon_tracer(daemon), &rounds, in_round);
    window_resize(&judge->window, settings->judge_interval, settings->judge_window,
                  2 * settings->sustained);
    window_add(&judge->window, facts, &delta);
    streaks_update(&judge->streaks, rounds_results(daemon), settings->slower_ratio);
    input = gather_input(daemon, facts);
    engine_judge(&judge->engine, &input, report_time(daemon));
    engine_report(&judge->engine, &input, report_time(daemon), &judge->report);
    history_add(daemon, facts, &delta, &judge->report, in_round);
}

static void take_reading(struct daemon *daemon, bool in_round)
{
    sources_read(&daemon->sources, ON_LOOP, READ_AFRESH);
    judge_reading(daemon, in_round);
}

static void on_timer(void *data);

static void judge_in_turn(struct daemon *daemon, bool scraped)
{
    struct judge *judge = daemon->judge;
    double patience = scraped || monotonic() - judge->scraped < daemon->settings->judge_interval
                          ? WAIT_FOR_SCRAPE
                          : 1;

    judge->follows_scrapes = scraped;
    timer_set(&judge->timer, daemon->loop, patience * daemon->settings->judge_interval, on_timer,
              daemon);
    judge_reading(daemon, rounds_running(daemon));
    scans_check_triggers(daemon, judge->report.verdict == HEALTH_WARNING ||
                                     judge->report.verdict == HEALTH_CRITICAL);
}

static void on_timer(void *data)
{
    struct daemon *daemon = data;

    sources_read(&daemon->sources, ON_LOOP, REUSE_SETTINGS);
    judge_in_turn(daemon, false);
}

static void share_scrape(struct daemon *daemon)
{
    struct judge *judge = daemon->judge;
    double due = judge->follows_scrapes ? SCRAPE_IN_STEP : SCRAPE_TO_JOIN;

    judge->scraped = daemon->sources.facts.time;
    if (judge->scraped - judge->reader.time >= due * daemon->settings->judge_interval)
        judge_in_turn(daemon, true);
}

static void before_round(struct daemon *daemon)
{
    take_reading(daemon, false);
    daemon->judge->round_started = wall_clock();
}

static void after_round(struct daemon *daemon)
{
    take_reading(daemon, true);
    history_end_round(daemon, daemon->judge->round_started);
}

/* Also after a reload, so that new thresholds and a new interval apply at once. */
static void read_soon(struct daemon *daemon)
{
    timer_set(&daemon->judge->timer, daemon->loop, 0, on_timer, daemon);
}

static int start(struct daemon *daemon)
{
    daemon->judge = check_alloc(calloc(1, sizeof *daemon->judge));
    daemon->judge->engine.on_change = log_change;
    rounds_watch(daemon, (struct round_hooks){ before_round, after_round });
    take_reading(daemon, false);
    read_soon(daemon);
    return 0;
}

static void collect(struct daemon *daemon, struct snapshot *snapshot, const char *scraper)
{
    const struct report *report = &daemon->judge->report;

    if (scraper)
        share_scrape(daemon);
    for (const struct rule_outcome *rule = report->rule; rule < report->rule + RULE_COUNT; rule++) {
        if (rule->severity)
            snapshot_count(snapshot, M_FINDING, LABELS(rule->id, severity_names[rule->severity]),
                           1);
        if (rule->muted)
            snapshot_count(snapshot, M_FINDINGS_MUTED, LABELS(rule->id), rule->muted);
    }
    for (size_t i = 0; i < report->finding_count && !report->finding[i].muted; i++) {
        const struct finding *finding = &report->finding[i];
        const struct subject *subject = &finding->subject;

        snapshot_count(snapshot, M_FINDING_SUBJECT,
                       LABELS(finding->id, severity_names[finding->severity],
                              subject_kind_names[subject->kind],
                              subject->kind == SUBJECT_NODE ? subject->name : "",
                              subject->kind == SUBJECT_CGROUP ? subject->name : ""),
                       1);
    }
}

static void stop(struct daemon *daemon)
{
    struct judge *judge = daemon->judge;

    rounds_watch(daemon, (struct round_hooks){ 0 });
    timer_cancel(&judge->timer);
    roundless_facts_free(&judge->roundless);
    delta_free(&judge->reader.totals);
    window_free(&judge->window);
    engine_free(&judge->engine);
    report_free(&judge->report);
    free(judge);
}

const struct part judge_part = {
    .start = start, .collect = collect, .reload = read_soon, .stop = stop
};

const struct report *judge_report(struct daemon *daemon)
{
    struct judge *judge = daemon->judge;
    CLEANUP(rule_input_free) struct rule_input input;

    sources_read(&daemon->sources, ON_LOOP, READ_AFRESH);
    input = gather_input(daemon, judge_facts(daemon));
    engine_report(&judge->engine, &input, report_time(daemon), &judge->report);
    report_add_status(&judge->report, &input);
    return &judge->report;
}
