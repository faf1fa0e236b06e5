/* What each URL gives. */
#include "daemon/serve/routes.h"

#include <malloc.h>
#include <microhttpd.h>

#include "daemon/render/metrics.h"
#include "daemon/render/page.h"
#include "daemon/render/report_json.h"
#include "daemon/render/report_text.h"
#include "daemon/render/services.h"
#include "daemon/render/stalls.h"
#include "daemon/render/timeline.h"
#include "daemon/serve/judge.h"
#include "daemon/serve/rounds.h"
#include "daemon/serve/tracing.h"

/* Leaves *seconds alone if the request does not say. */
static bool read_since(struct exchange *exchange, double *seconds)
{
    const char *since = exchange_query(exchange, "since");

    if (!since || (parse_duration(since, seconds) == 0 && *seconds > 0 && *seconds <= KEPT_SECONDS))
        return true;
    reply_error(exchange, MHD_HTTP_BAD_REQUEST,
                "since takes a time of up to 24h with its unit, such as 30m or 2h, not \"%.40s\"",
                since);
    return false;
}

static void get_report(struct exchange *exchange)
{
    reply_json(exchange, report_json(judge_report(exchange->data)));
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

static void get_services(struct exchange *exchange)
{
    const struct sources *sources = &((struct daemon *)exchange->data)->sources;

    if (!sources->facts.services.time)
        return reply_error(
            exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "services are not known: %s",
            !source_is_enabled(sources, SOURCE_services)
                ? "their collector is off, as it is without that of cgroups and in a replay"
            : *sources->state[SOURCE_services].cause ? sources->state[SOURCE_services].cause
                                                     : "the first scan is running");
    reply_json(exchange, services_json(&sources->facts.services));
}

static void get_history(struct exchange *exchange)
{
    double seconds = KEPT_SECONDS;
    struct minutes minutes;

    if (!read_since(exchange, &seconds))
        return;
    minutes = judge_minutes(exchange->data, seconds);
    reply_json(exchange, timeline_json(&minutes));
    malloc_trim(0); /* a whole day's tree takes megabytes */
}

static void get_status(struct exchange *exchange)
{
    struct daemon *daemon = exchange->data;
    double seconds = 0;
    const struct report *report;
    struct page page;

    if (!read_since(exchange, &seconds))
        return;
    report = judge_report(daemon);
    page = (struct page){ .report = report,
                          .facts = judge_facts(daemon),
                          .results = rounds_results(daemon),
                          .day = judge_minutes(daemon, KEPT_SECONDS),
                          .listed = judge_minutes(daemon, seconds),
                          .tracer = daemon_tracer(daemon) };
    if (strcasestr(exchange_header(exchange, "Accept") ?: "", "text/html")) {
        exchange->type = "text/html; charset=utf-8";
        exchange->header = (struct header){ "Content-Security-Policy", page_policy() };
        page_html(exchange->body, &page);
        return;
    }
    report_text(exchange->body, page.report, false);
    if (seconds > 0)
        timeline_text(exchange->body, &page.listed, page.tracer);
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
    { "/metrics", get_metrics },
    { "/metrics.json", get_metrics_json },
    { "/api/v1/benchmarks", get_benchmarks, post_benchmarks },
    { "/api/v1/stalls", get_stalls },
    { "/api/v1/report", get_report },
    { "/api/v1/services", get_services },
    { "/api/v1/history", get_history },
    { "/", get_status },
    { NULL },
};
