/* The routes that look back: the status page, the report, the stalls and the history. */
#include <malloc.h>
#include <microhttpd.h>

#include "daemon/http/routes.h"
#include "daemon/render/page.h"
#include "daemon/render/report_json.h"
#include "daemon/render/report_text.h"
#include "daemon/render/stalls.h"
#include "daemon/render/timeline.h"
#include "daemon/serve/judge.h"
#include "daemon/serve/rounds.h"
#include "daemon/serve/timeline.h"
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

void get_report(struct exchange *exchange)
{
    reply_json(exchange, report_json(judge_report(exchange->daemon)));
}

/* An empty list would say that nobody stalled. */
void get_stalls(struct exchange *exchange)
{
    struct tracer *tracer = daemon_tracer(exchange->daemon);

    if (!tracer)
        return reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "not tracing stalls: %s",
                           tracing_trouble(exchange->daemon));
    tracer_read(tracer);
    reply_json(exchange, stalls_json(tracer));
    malloc_trim(0); /* a full document's tree takes megabytes */
}

void get_history(struct exchange *exchange)
{
    double seconds = KEPT_SECONDS;
    struct minutes minutes;

    if (!read_since(exchange, &seconds))
        return;
    minutes = service_minutes(exchange->daemon, seconds);
    reply_json(exchange, timeline_json(&minutes));
    malloc_trim(0); /* a whole day's tree takes megabytes */
}

void get_status(struct exchange *exchange)
{
    struct daemon *daemon = exchange->daemon;
    double seconds = 0;
    struct page page;

    if (!read_since(exchange, &seconds))
        return;
    page = (struct page){ .report = judge_report(daemon),
                          .snapshot = &daemon->snapshot,
                          .results = rounds_results(daemon),
                          .day = service_minutes(daemon, KEPT_SECONDS),
                          .listed = service_minutes(daemon, seconds),
                          .traced = daemon_tracer(daemon) };
    if (strcasestr(exchange_header(exchange, "Accept") ?: "", "text/html")) {
        exchange->type = "text/html; charset=utf-8";
        exchange->header = (struct header){ "Content-Security-Policy", page_policy() };
        page_html(exchange->body, &page);
        return;
    }
    report_text(exchange->body, page.report, false);
    if (seconds > 0)
        timeline_text(exchange->body, &page.listed, page.traced);
}
