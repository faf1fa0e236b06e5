#include "daemon/serve/judging.h"

#include "daemon/findings/judge.h"
#include "daemon/findings/undo_file.h"
#include "daemon/render/status.h"
#include "daemon/serve/history.h"
#include "daemon/serve/rounds.h"
#include "daemon/serve/scans.h"
#include "daemon/serve/tracing.h"
#include "lib/log.h"

/* The rules fall into step with the scrapes and use their readings, so that the timer fires only
 * when none comes. In intervals since the latest reading: */
#define SCRAPE_TO_JOIN (1.0 / 3)
#define SCRAPE_IN_STEP 0.95
#define WAIT_FOR_SCRAPE 1.1

struct judging {
    struct timer timer;
    struct judge judge;
    double started;       /* on the monotonic clock */
    double scraped;       /* when, on the monotonic clock */
    bool follows_scrapes; /* the latest reading was a scrape's */
    double round_started; /* seconds since 1970 */
};

static void log_change(const struct finding *finding, enum severity before)
{
    static const int priorities[] = { LOG_NOTICE, LOG_NOTICE, LOG_WARNING, LOG_ERR };
    const struct cgroup_title subject = subject_phrase(&finding->subject);

    if (!finding->severity)
        log_message(LOG_NOTICE, "finding %s ended%s", finding->id, subject.text);
    else
        log_message(finding->muted ? LOG_INFO : priorities[finding->severity],
                    "finding %s %s (%s%s)%s: %s", finding->id, before ? "changed" : "started",
                    severity_names[finding->severity], finding->muted ? ", muted" : "",
                    subject.text, finding->summary);
}

static struct judged_host judged_host(struct daemon *daemon)
{
    struct judged_host host = { .settings = daemon->settings,
                                .facts = &daemon->sources.facts,
                                .rounds = rounds_usage(daemon),
                                .tracer = daemon_tracer(daemon),
                                .results = rounds_results(daemon),
                                .is_live = root_is_live(&daemon->root),
                                .dates_findings = true };

    /* A --root whose counters never change is judged on its totals since boot. */
    if (host.is_live || daemon->judging->judge.reader.has_grown)
        host.window = daemon->settings->judge_window;
    host.is_starting =
        host.is_live && daemon->judging->judge.reader.time - daemon->judging->started <
                            SCRAPE_IN_STEP * daemon->settings->judge_interval;
    if (*rounds_trouble(daemon))
        host.no_benchmarks = rounds_trouble(daemon);
    else if (!host.results->count)
        host.no_benchmarks = "the first round has not ended";
    if (!host.tracer)
        host.no_tracing = why_untraced(daemon->settings, "stalls are not traced; the log says why");
    return host;
}

const struct facts *judging_facts(struct daemon *daemon)
{
    const struct judged_host host = judged_host(daemon);

    return judge_facts(&daemon->judging->judge, &host);
}

/* Judges what the sources have just read. `in_round`: a round has run since the reading before. */
static void judge_reading(struct daemon *daemon, bool in_round)
{
    const struct settings *settings = daemon->settings;
    struct judge *judge = &daemon->judging->judge;
    struct judged_host host = judged_host(daemon);
    CLEANUP(delta_free) struct delta delta = { 0 };

    window_resize(&judge->window, settings->judge_interval, settings->judge_window,
                  2 * settings->sustained);
    delta = judge_add_reading(judge, &host, in_round);
    host = judged_host(daemon); /* the reading may be the first in which a replay has changed */
    judge_conclude(judge, &host);
    history_add(daemon, judge_facts(judge, &host), &delta, &judge->report, in_round);
}

static void take_reading(struct daemon *daemon, bool in_round)
{
    sources_read(&daemon->sources, ON_LOOP, READ_AFRESH);
    judge_reading(daemon, in_round);
}

static void on_timer(void *data);

static void judge_in_turn(struct daemon *daemon, bool scraped)
{
    struct judging *judging = daemon->judging;
    double patience = scraped || monotonic() - judging->scraped < daemon->settings->judge_interval
                          ? WAIT_FOR_SCRAPE
                          : 1;

    judging->follows_scrapes = scraped;
    timer_set(&judging->timer, daemon->loop, patience * daemon->settings->judge_interval, on_timer,
              daemon);
    judge_reading(daemon, rounds_running(daemon));
    rounds_note_policy(daemon);
    scans_check_triggers(daemon, judging->judge.report.verdict == HEALTH_WARNING ||
                                     judging->judge.report.verdict == HEALTH_CRITICAL);
}

static void on_timer(void *data)
{
    struct daemon *daemon = data;

    sources_read(&daemon->sources, ON_LOOP, REUSE_SETTINGS);
    judge_in_turn(daemon, false);
}

static void share_scrape(struct daemon *daemon)
{
    struct judging *judging = daemon->judging;
    double due = judging->follows_scrapes ? SCRAPE_IN_STEP : SCRAPE_TO_JOIN;

    judging->scraped = daemon->sources.facts.time;
    if (judging->scraped - judging->judge.reader.time >= due * daemon->settings->judge_interval)
        judge_in_turn(daemon, true);
}

static void before_round(struct daemon *daemon)
{
    take_reading(daemon, false);
    daemon->judging->round_started = wall_clock();
}

static void after_round(struct daemon *daemon)
{
    take_reading(daemon, true);
    history_end_round(daemon, daemon->judging->round_started);
}

/* Also after a reload, so that new thresholds and a new interval apply at once. */
static void read_soon(struct daemon *daemon)
{
    timer_set(&daemon->judging->timer, daemon->loop, 0, on_timer, daemon);
}

static int start(struct daemon *daemon)
{
    daemon->judging = check_alloc(calloc(1, sizeof *daemon->judging));
    daemon->judging->started = monotonic();
    daemon->judging->judge.engine.on_change = log_change;
    rounds_watch(daemon, (struct round_hooks){ before_round, after_round });
    take_reading(daemon, false);
    read_soon(daemon);
    return 0;
}

static void collect(struct daemon *daemon, struct snapshot *snapshot, const char *scraper)
{
    const struct report *report = &daemon->judging->judge.report;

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

        if (subject->kind == SUBJECT_CGROUP)
            cgroup_add_info(subject->name, snapshot);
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
    struct judging *judging = daemon->judging;

    rounds_watch(daemon, (struct round_hooks){ 0 });
    timer_cancel(&judging->timer);
    judge_free(&judging->judge);
    free(judging);
}

const struct part judging_part = {
    .start = start, .collect = collect, .reload = read_soon, .stop = stop
};

void judging_report(struct daemon *daemon, struct report *report)
{
    const struct judged_host host = judged_host(daemon);
    CLEANUP(rule_input_free) struct rule_input input = { 0 };

    sources_read(&daemon->sources, ON_LOOP, READ_AFRESH);
    input = judge_input(&daemon->judging->judge, &host);
    judge_report(&daemon->judging->judge, &host, &input, report);
    report_add_status(report, &input);
}

static struct word boot_id(struct daemon *daemon)
{
    struct word id = { "" };
    char *text;

    if (root_read(&daemon->root, ROOT_FIXED, &text, "proc/sys/kernel/random/boot_id") == 0)
        FORMAT(id.text, "%.36s", text);
    return id;
}

cJSON *judging_undos(struct daemon *daemon)
{
    const struct undos *undos = &daemon->judging->judge.engine.undos;

    return undos->count ? undos_to_json(undos, boot_id(daemon).text) : NULL;
}

void judging_restore_undos(struct daemon *daemon, const cJSON *saved)
{
    undos_from_json(&daemon->judging->judge.engine.undos, saved, &daemon->sources.facts,
                    boot_id(daemon).text);
}
