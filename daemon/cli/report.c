#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/findings/engine.h"
#include "daemon/render/report_json.h"
#include "daemon/render/report_text.h"
#include "daemon/render/status.h"
#include "daemon/serve/tracing.h"
#include "lib/json.h"
#include "lib/log.h"
#include "probes/own_round/facts.h"
#include "probes/own_round/watch.h"

#define FEWEST_READINGS 20   /* enough to tell a burst from steady work */
#define LONGEST_INTERVAL 0.5 /* so that no round of a daemon passes unseen */

struct report_watch {
    struct sources sources;
    struct tracer *tracer;
    struct round_watch rounds;
    struct round_usage usage; /* of the rounds, at the latest reading */
    struct roundless_facts roundless;
    struct delta_reader reader;
    struct window window;
    struct engine engine;
};

static void watch_free(struct report_watch *watch)
{
    sources_free(&watch->sources);
    tracer_close(&watch->tracer);
    round_watch_free(&watch->rounds);
    roundless_facts_free(&watch->roundless);
    delta_free(&watch->reader.totals);
    window_free(&watch->window);
    engine_free(&watch->engine);
}

static const struct facts *host_facts(struct report_watch *watch)
{
    return facts_without_round(&watch->roundless, &watch->sources.facts, &watch->usage);
}

static void take_reading(struct report_watch *watch)
{
    bool round_was_running = watch->rounds.count;
    CLEANUP(delta_free) struct delta delta;
    const struct facts *facts;

    sources_read(&watch->sources, ON_LOOP, READ_AFRESH);
    watch->usage = round_watch_read(&watch->rounds, watch->sources.root);
    facts = host_facts(watch);
    delta = delta_read(&watch->reader, facts, watch->tracer, &watch->usage,
                       round_was_running || watch->rounds.count);
    window_add(&watch->window, facts, &delta);
    log_message(LOG_DEBUG, "took a reading; rounds running: %zu", watch->rounds.count);
}

/* An interrupt ends the window early, and what was seen is still judged. */
static void keep_watching(struct report_watch *watch, double window)
{
    double start = watch->reader.time, elapsed = 0;
    double interval = fmin(window / FEWEST_READINGS, LONGEST_INTERVAL);
    char doing[80];

    catch_interrupts();
    while (elapsed < window && !interrupted) {
        FORMAT(doing, "Watching for %s: %.0f%%", show_seconds(window).text, 100 * elapsed / window);
        show_progress(doing);
        tracer_wait(watch->tracer, -1, fmin(interval, window - elapsed));
        take_reading(watch);
        elapsed = watch->reader.time - start;
    }
    show_progress(NULL);
}

static void judge_host(const struct settings *settings, struct report_watch *watch,
                       struct report *report)
{
    bool live = root_is_live(watch->sources.root), watching = live && settings->window > 0;
    CLEANUP(rule_input_free) struct rule_input input;
    char note[REASON_SIZE] = "stalls since boot cannot be traced";

    if (watching)
        watch->tracer = open_tracer(settings, note);
    window_resize(&watch->window, settings->window / FEWEST_READINGS, settings->window,
                  settings->window);
    if (watching) {
        source_read(&watch->sources, SOURCE_cgroups);
        take_reading(watch);
        sources_start_watching(&watch->sources);
        keep_watching(watch, settings->window);
    } else {
        take_reading(watch);
    }
    sources_read_scans(&watch->sources);
    cgroup_tracks_add(&watch->window.cgroups, &watch->sources.facts, INFINITY);

    input = rule_input_new(settings, host_facts(watch), watching ? &watch->window : NULL, INFINITY);
    input.no_benchmarks =
        live ? "not measured; thpmon bench does that" : "a capture cannot be benchmarked";
    input.no_tracing = watch->tracer ? NULL : why_untraced(settings, note);
    engine_judge(&watch->engine, &input, NAN);
    engine_report(&watch->engine, &input, live ? wall_clock() : NAN, report);
    report_add_status(report, &input);
}

int report_command(const struct settings *settings)
{
    CLEANUP(watch_free) struct report_watch watch = { 0 };
    CLEANUP(report_free) struct report report = { 0 };
    CLEANUP(text_free) struct text text = { 0 };
    CLEANUP(root_close) struct root root;
    int status;

    if (!open_host(settings, &root, &watch.sources))
        return settings->check ? HEALTH_UNKNOWN : EXIT_USAGE;
    /* A closed pipe must give the status for an error, and not one that reads as a verdict. */
    if (settings->check)
        signal(SIGPIPE, SIG_IGN);
    judge_host(settings, &watch, &report);
    if (settings->json)
        json_render(&text, report_json(&report), true);
    else
        report_text(&text, &report, wants_colour());
    status = print_text(&text);
    if (!settings->check)
        return status;
    return status || interrupted ? HEALTH_UNKNOWN : (int)report.verdict;
}
