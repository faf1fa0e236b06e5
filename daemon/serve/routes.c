/* What each URL gives. */
#include "daemon/serve/routes.h"

#include <malloc.h>
#include <microhttpd.h>

#include "daemon/render/html.h"
#include "daemon/render/metrics.h"
#include "daemon/render/page.h"
#include "daemon/render/report_json.h"
#include "daemon/render/report_text.h"
#include "daemon/render/services.h"
#include "daemon/render/stalls.h"
#include "daemon/render/text/table.h"
#include "daemon/render/timeline.h"
#include "daemon/serve/history.h"
#include "daemon/serve/judging.h"
#include "daemon/serve/reload.h"
#include "daemon/serve/rounds.h"
#include "daemon/serve/tracing.h"
#include "probes/cgroup/match.h"

static void get_report(struct exchange *exchange)
{
    CLEANUP(report_free) struct report report = { 0 };

    judging_report(exchange->data, &report);
    reply_json(exchange, report_json(&report));
}

/* An empty list would say that nobody stalled. */
static void get_stalls(struct exchange *exchange)
{
    struct tracer *tracer = daemon_tracer(exchange->data);

    if (!tracer)
        return reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "not tracing stalls: %s",
                           tracing_trouble(exchange->data));
    tracer_read(tracer);
    reply_json(exchange, stalls_json(tracer));
    malloc_trim(0); /* a full document's tree takes megabytes */
}

/* If not, it has replied with the cause. */
static bool services_are_known(struct exchange *exchange)
{
    const struct sources *sources = &((struct daemon *)exchange->data)->sources;

    if (sources->facts.services.time != 0)
        return true;
    reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "services are not known: %s",
                !source_is_enabled(sources, SOURCE_services)
                    ? "their collector is off, as it is without that of cgroups and in a replay"
                : *sources->state[SOURCE_services].cause ? sources->state[SOURCE_services].cause
                                                         : "the first scan is running");
    return false;
}

struct shown_service {
    struct advised_scan advised;
    size_t index;
};

static void put_service(struct exchange *exchange, const struct minutes *minutes, void *data)
{
    const struct shown_service *shown = data;

    exchange->type = HTML_TYPE;
    service_page_html(exchange->body, exchange->path, &shown->advised, shown->index, minutes);
}

/* By its label on the status page, or else the largest that has that name or lies in that cgroup.
 */
static size_t find_service(const struct service_scan *scan, const char *name)
{
    for (size_t i = 0; i < scan->count; i++)
        if (streq(service_label(scan, i).text, name) ||
            streq(service_label_with_pid(&scan->service[i]).text, name))
            return i;
    for (size_t i = 0; i < scan->count; i++)
        if (streq(scan->service[i].name, name) ||
            (*name && cgroup_is_named(scan->service[i].cgroup, name)))
            return i;
    return scan->count;
}

static void get_service(struct exchange *exchange)
{
    const struct service_scan *scan = &((struct daemon *)exchange->data)->sources.facts.services;
    const char *name = skip_prefix(exchange->path, "/services/");
    struct shown_service shown = { .index = find_service(scan, name) };
    struct span span;

    if (!services_are_known(exchange) || !history_read_span(exchange, KEPT_SECONDS, &span))
        return;
    if (shown.index == scan->count)
        return reply_error(
            exchange, MHD_HTTP_NOT_FOUND,
            "\"%.100s\" is not among the largest services, which are all that the daemon reads. "
            "/api/v1/services lists them. On the host, thpmon services NAME shows any service",
            name);
    shown.advised = advise_services(scan, scan);
    if (exchange_wants_html(exchange)) {
        history_reply(exchange, span, false, put_service, &shown);
    } else {
        text_printf(exchange->body, "As read at %s UTC.\n\n", show_date(scan->time).text);
        service_in_full(exchange->body, &shown.advised, shown.index, false);
    }
    advised_scan_free(&shown.advised);
}

static void get_services(struct exchange *exchange)
{
    const struct sources *sources = &((struct daemon *)exchange->data)->sources;
    CLEANUP(advised_scan_free) struct advised_scan advised = { 0 };

    if (!services_are_known(exchange))
        return;
    advised = advise_services(&sources->facts.services, &sources->facts.services);
    reply_json(exchange, services_json(&advised));
}

static void put_history(struct exchange *exchange, const struct minutes *minutes, void *data)
{
    (void)data;
    reply_json(exchange, timeline_json(minutes));
}

static void get_history(struct exchange *exchange)
{
    struct span span;

    if (history_read_span(exchange, KEPT_SECONDS, &span))
        history_reply(exchange, span, true, put_history, NULL);
}

static void put_status(struct exchange *exchange, const struct minutes *minutes, void *data)
{
    struct page *page = data;

    page->minutes = minutes;
    if (exchange_wants_html(exchange)) {
        exchange->type = HTML_TYPE;
        return page_html(exchange->body, page);
    }
    report_text(exchange->body, page->report, false);
    if (*page->storage_trouble)
        text_fold(exchange->body, "History is not being stored: ", page->storage_trouble);
    if (minutes)
        timeline_text(exchange->body, minutes, page->tracer);
    else if (page->since || page->until)
        text_put(exchange->body, "\n" NO_PAST "\n");
}

static void get_status(struct exchange *exchange)
{
    struct daemon *daemon = exchange->data;
    const char *until = exchange_query(exchange, "until");
    struct page page = { .results = rounds_results(daemon),
                         .tracer = daemon_tracer(daemon),
                         .since = exchange_query(exchange, "since"),
                         .until = until && *until ? until : NULL,
                         .replayed = root_is_live(&daemon->root) ? NULL : daemon->settings->root,
                         .storage_trouble = history_storage(daemon)->trouble,
                         .retention = history_storage(daemon)->retention };
    CLEANUP(report_free) struct report report = { 0 };
    CLEANUP(advised_scan_free) struct advised_scan services = { 0 };
    char host[HOST_NAME_MAX + 1], *text;
    struct span span;

    if (!history_read_span(exchange, KEPT_SECONDS, &span))
        return;
    judging_report(daemon, &report);
    page.report = &report;
    page.facts = judging_facts(daemon);
    services = advise_services(&page.facts->services, &page.facts->services);
    page.services = &services;
    if (root_read(&daemon->root, ROOT_ONCE, &text, "proc/sys/kernel/hostname") == 0) {
        CLEAN_COPY(host, next_line(&text) ?: "");
        page.host = *host ? host : NULL;
    }
    if ((exchange_wants_html(exchange) || page.since || page.until) &&
        (!page.report->since_boot || history_storage(daemon)->path))
        history_reply(exchange, span, page.since || page.until, put_status, &page);
    else
        put_status(exchange, NULL, &page);
}

static void get_runbook(struct exchange *exchange)
{
    exchange->type = HTML_TYPE;
    runbook_html(exchange->body);
}

/* A client is known by its address and its program. */
static const struct snapshot *scrape(const struct exchange *exchange)
{
    char scraper[160];

    FORMAT(scraper, "%s %s", exchange_peer(exchange).host,
           exchange_header(exchange, "User-Agent") ?: "");
    return daemon_collect(exchange->data, scraper);
}

static void get_metrics(struct exchange *exchange)
{
    exchange->type = PROMETHEUS_TYPE;
    metrics_text(exchange->body, scrape(exchange));
}

/* All that a locked server tells, so that an alert can name the cause. */
static void get_reload_metrics(struct exchange *exchange)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };

    reload_collect(exchange->data, &snapshot);
    exchange->type = PROMETHEUS_TYPE;
    metrics_text(exchange->body, &snapshot);
}

static void get_metrics_json(struct exchange *exchange)
{
    reply_json(exchange, metrics_json(scrape(exchange)));
}

static void get_benchmarks(struct exchange *exchange)
{
    reply_json(exchange, rounds_json(exchange->data));
}

static void post_benchmarks(struct exchange *exchange)
{
    struct daemon *daemon = exchange->data;
    int r = daemon->settings->enable_post ? rounds_request(daemon) : -EPERM;

    if (r == -EPERM) {
        reply_error(exchange, MHD_HTTP_FORBIDDEN, "starting a round needs --web.enable-bench-post");
    } else if (r == -EAGAIN) {
        exchange->header = (struct header){ "Retry-After", DIGITS_OF(SECONDS_BETWEEN_REQUESTS) };
        reply_error(exchange, MHD_HTTP_TOO_MANY_REQUESTS, "a round may be asked for once a minute");
    } else if (r < 0) {
        reply_error(exchange, MHD_HTTP_CONFLICT, "%s",
                    r == -EBUSY ? "a round is running" : rounds_trouble(daemon));
    } else {
        exchange->status = MHD_HTTP_ACCEPTED;
        get_benchmarks(exchange);
    }
}

const struct route daemon_routes[] = {
    { "/metrics", get_metrics, .get_while_locked = get_reload_metrics },
    { "/metrics.json", get_metrics_json },
    { "/api/v1/benchmarks", get_benchmarks, post_benchmarks },
    { "/api/v1/stalls", get_stalls },
    { "/api/v1/report", get_report },
    { "/api/v1/services", get_services },
    { "/api/v1/history", get_history },
    { "/services/NAME", get_service },
    { "/runbook", get_runbook },
    { "/", get_status },
    { NULL },
};
