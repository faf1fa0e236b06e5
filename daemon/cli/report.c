#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/findings/engine.h"
#include "daemon/render/report_json.h"
#include "daemon/render/report_text.h"
#include "daemon/serve/tracing.h"
#include "lib/json.h"
#include "lib/log.h"

#define READINGS 20 /* enough to tell a burst from steady work */

struct watch {
    struct sources sources;
    struct tracer *tracer;
    struct snapshot now;
    struct history history;
    uint64_t stall_cursor;
};

static void watch_free(struct watch *watch)
{
    sources_free(&watch->sources);
    tracer_close(&watch->tracer);
    snapshot_free(&watch->now);
    history_free(&watch->history);
}

static void take_reading(struct watch *watch)
{
    snapshot_truncate(&watch->now, 0);
    sources_read(&watch->sources, ON_LOOP, READ_AFRESH);
    sources_export(&watch->sources, &watch->now);
    if (watch->tracer)
        tracer_collect(watch->tracer, &watch->now, NULL);
    history_add(&watch->history, &watch->now, monotonic(), false);
    history_add_stalls(&watch->history, watch->tracer, &watch->stall_cursor, false);
}

/* An interrupt ends the window early, and what was seen is still judged. */
static void keep_watching(struct watch *watch, double window)
{
    double start = watch->history.time;
    char doing[80];

    catch_interrupts();
    for (int i = 1; i <= READINGS && !interrupted; i++) {
        FORMAT(doing, "Watching for %s: %d%%", show_seconds(window).text, 100 * (i - 1) / READINGS);
        show_progress(doing);
        tracer_wait(watch->tracer, fmax(0, start + window * i / READINGS - monotonic()));
        take_reading(watch);
    }
    show_progress(NULL);
}

static void judge_host(const struct settings *settings, struct watch *watch, struct report *report)
{
    bool live = root_is_live(watch->sources.root), watching = live && settings->window > 0;
    CLEANUP(engine_free) struct engine engine = { 0 };
    CLEANUP(view_close) struct view view;
    char note[REASON_SIZE] = "stalls since boot cannot be traced";

    if (watching)
        watch->tracer = open_tracer(settings, note);
    history_fit(&watch->history, settings->window / READINGS, settings->window, settings->window);
    take_reading(watch);
    if (watching)
        keep_watching(watch, settings->window);
    sources_read(&watch->sources, OFF_LOOP, READ_AFRESH);
    sources_export(&watch->sources, &watch->now);

    view = view_open(settings, &watch->now, watching ? &watch->history : NULL, INFINITY);
    view.no_benchmarks =
        live ? "not measured; thpmon bench does that" : "a capture cannot be benchmarked";
    view.no_tracing = watch->tracer ? NULL : why_untraced(settings, note);
    engine_judge(&engine, &view, watch->history.time, NAN);
    engine_report(&engine, &view, live ? wall_clock() : NAN, report);
    add_status(report, &view);
}

int report_command(const struct settings *settings)
{
    CLEANUP(watch_free) struct watch watch = { 0 };
    CLEANUP(report_free) struct report report = { 0 };
    CLEANUP(text_free) struct text text = { 0 };
    CLEANUP(root_close) struct root root;
    int status;

    if (!open_host(settings, &root, &watch.sources))
        return settings->check ? HEALTH_UNKNOWN : EXIT_USAGE;
    /* Dying of a closed pipe is an error too, and must not pass for a verdict. */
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
