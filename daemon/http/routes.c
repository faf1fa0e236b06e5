#include "daemon/http/routes.h"

#include <microhttpd.h>
#include <netdb.h>
#include <stdarg.h>

#include "daemon/render/metrics.h"
#include "daemon/serve/rounds.h"
#include "lib/json.h"

static void get_healthy(struct exchange *exchange)
{
    text_put(exchange->body, "thpmon is running.\n");
}

static const struct {
    const char *path;
    route_fn *get, *post;
} routes[] = {
    { "/metrics", get_metrics },
    { "/metrics.json", get_metrics_json },
    { "/api/v1/benchmarks", get_benchmarks, post_benchmarks },
    { "/api/v1/stalls", get_stalls },
    { "/api/v1/report", get_report },
    { "/api/v1/history", get_history },
    { "/", get_status },
    { OPEN_PATH, get_healthy },
};

void route(struct exchange *exchange, const char *method)
{
    for (size_t i = 0; i < LENGTH(routes); i++) {
        if (!streq(routes[i].path, exchange->path))
            continue;
        if (streq(method, "GET") || streq(method, "HEAD")) {
            routes[i].get(exchange);
        } else if (streq(method, "POST") && routes[i].post) {
            routes[i].post(exchange);
        } else {
            exchange->header =
                (struct header){ "Allow", routes[i].post ? "GET, HEAD, POST" : "GET, HEAD" };
            reply_error(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "this path takes %s",
                        exchange->header.value);
        }
        return;
    }
    reply_error(exchange, MHD_HTTP_NOT_FOUND,
                "no such path: try /, /metrics, /metrics.json or /api/v1/ with report, benchmarks, "
                "stalls or history");
}

const char *exchange_query(const struct exchange *exchange, const char *key)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, key);
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

void reply_json(struct exchange *exchange, cJSON *document)
{
    exchange->type = "application/json";
    json_render(exchange->body, document, false);
}

void reply_error(struct exchange *exchange, unsigned status, const char *format, ...)
{
    char message[REASON_SIZE];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    exchange->status = status;
    if (skip_prefix(exchange->path, "/api/") || streq(exchange->path, "/api")) {
        cJSON *error = check_alloc(cJSON_CreateObject());

        json_string(error, "error", message);
        reply_json(exchange, error);
    } else {
        text_clean(exchange->body, message);
        text_put(exchange->body, "\n");
    }
}

/* A client is known by its address and its program. */
static const struct snapshot *scrape(const struct exchange *exchange)
{
    const struct sockaddr *peer =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;
    char host[64] = "", scraper[160];

    if (peer && peer->sa_family != AF_UNIX)
        getnameinfo(peer, sizeof(struct sockaddr_in6), host, sizeof host, NULL, 0, NI_NUMERICHOST);
    FORMAT(scraper, "%s %s", host, exchange_header(exchange, "User-Agent") ?: "");
    return daemon_collect(exchange->daemon, scraper);
}

void get_metrics(struct exchange *exchange)
{
    exchange->type = PROMETHEUS_TYPE;
    metrics_text(exchange->body, scrape(exchange));
}

void get_metrics_json(struct exchange *exchange)
{
    reply_json(exchange, metrics_json(scrape(exchange)));
}

void get_benchmarks(struct exchange *exchange)
{
    reply_json(exchange, rounds_json(exchange->daemon));
}

void post_benchmarks(struct exchange *exchange)
{
    int r = exchange->daemon->settings->enable_post ? rounds_request(exchange->daemon) : -EPERM;

    if (r == -EPERM) {
        reply_error(exchange, MHD_HTTP_FORBIDDEN, "starting a round needs --web.enable-bench-post");
    } else if (r == -EAGAIN) {
        exchange->header = (struct header){ "Retry-After", "60" };
        reply_error(exchange, MHD_HTTP_TOO_MANY_REQUESTS, "a round may be asked for once a minute");
    } else if (r < 0) {
        reply_error(exchange, MHD_HTTP_CONFLICT, "%s",
                    r == -EBUSY ? "a round is running" : rounds_trouble(exchange->daemon));
    } else {
        exchange->status = MHD_HTTP_ACCEPTED;
        get_benchmarks(exchange);
    }
}
