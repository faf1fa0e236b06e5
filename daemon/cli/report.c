#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/findings/judge.h"
#include "daemon/render/report_json.h"
#include "daemon/render/report_text.h"
#include "daemon/render/status.h"
#include "daemon/serve/tracing.h"
#include "lib/json.h"
#include "lib/log.h"
#include "probes/own_round/watch.h"

#define FEWEST_READINGS 20   /* enough to tell a burst from steady work */
#define LONGEST_INTERVAL 0.5 /* so that no round of a daemon passes unseen */

/* Seconds. In so long a watch a service may die, so its waste is measured at the start too. */
#define LONG_WINDOW 10

struct report_watch {
    struct sources sources;
    struct round_watch rounds;
    struct judged_host host;
    struct judge judge;
};

static void watch_free(struct report_watch *watch)
{
    service_scan_free_setups(&watch->sources.facts.services);
    sources_free(&watch->sources);
    tracer_close(&watch->host.tracer);
    round_watch_free(&watch->rounds);
    judge_free(&watch->judge);
}

static void take_reading(struct report_watch *watch)
{
    bool round_was_running = watch->rounds.count;
    struct delta delta;

    sources_read(&watch->sources, ON_LOOP, READ_AFRESH);
    watch->host.rounds = round_watch_read(&watch->rounds, watch->sources.root);
    delta =
        judge_add_reading(&watch->judge, &watch->host, round_was_running || watch->rounds.count);
    delta_free(&delta);
    log_message(LOG_DEBUG, "took a reading; rounds running: %zu", watch->rounds.count);
}

/* An interrupt ends the window early, and what was seen is still judged. */
static void keep_watching(struct report_watch *watch, double window)
{
    double start = watch->judge.reader.time, elapsed = 0;
    double interval = fmin(window / FEWEST_READINGS, LONGEST_INTERVAL);
    char doing[80];

    catch_interrupts();
    while (elapsed < window && !interrupted) {
        FORMAT(doing, "Watching for %s: %.0f%%", show_seconds(window).text, 100 * elapsed / window);
        show_progress(doing);
        tracer_wait(watch->host.tracer, -1, fmin(interval, window - elapsed));
        take_reading(watch);
        elapsed = watch->judge.reader.time - start;
    }
    show_progress(NULL);
}

static void judge_host(const struct settings *settings, struct report_watch *watch)
{
    const bool is_live = root_is_live(watch->sources.root);
    const bool watches = is_live && settings->window > 0;
    CLEANUP(rule_input_free) struct rule_input input = { 0 };
    char note[REASON_SIZE] = "stalls since boot cannot be traced";
    struct judged_host *host = &watch->host;

    *host = (struct judged_host){
        .settings = settings,
        .facts = &watch->sources.facts,
        .tracer = watches ? open_tracer(settings, note) : NULL,
        .no_benchmarks =
            is_live ? "not measured; thpmon bench does that" : "a capture cannot be benchmarked",
        .is_live = is_live,
        .window = watches ? INFINITY : 0,
    };
    host->no_tracing = host->tracer ? NULL : why_untraced(settings, note);
    window_resize(&watch->judge.window, settings->window / FEWEST_READINGS, settings->window,
                  settings->window);
    if (watches)
        source_read(&watch->sources, SOURCE_cgroups);
    if (watches && settings->window >= LONG_WINDOW)
        source_read(&watch->sources, SOURCE_services);
    take_reading(watch);
    if (watches) {
        sources_start_watching(&watch->sources);
        keep_watching(watch, settings->window);
    }
    sources_read_scans(&watch->sources);
    service_scan_read_setups(&watch->sources.facts.services, watch->sources.root);
    window_add_scans(&watch->judge.window, &watch->sources.facts, INFINITY);
    judge_conclude(&watch->judge, host);
    input = judge_input(&watch->judge, host);
    report_add_status(&watch->judge.report, &input);
}

int report_command(const struct settings *settings)
{
    CLEANUP(watch_free) struct report_watch watch = { 0 };
    const struct report *report = &watch.judge.report;
    CLEANUP(text_free) struct text text = { 0 };
    CLEANUP(root_close) struct root root;
    int status;

    if (!open_host(settings, &root, &watch.sources))
        return settings->check ? HEALTH_UNKNOWN : EXIT_USAGE;
    /* A closed pipe must give the status for an error, and not one that reads as a verdict. */
    if (settings->check)
        signal(SIGPIPE, SIG_IGN);
    judge_host(settings, &watch);
    if (settings->json)
        json_render(&text, report_json(report), true);
    else
        report_text(&text, report, wants_colour());
    status = print_text(&text);
    if (!settings->check)
        return status;
    return status || interrupted ? HEALTH_UNKNOWN : (int)report->verdict;
}
