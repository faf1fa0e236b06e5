/* What each URL gives. */
#pragma once

#include <cJSON.h>

#include "daemon/serve/daemon.h"

struct MHD_Connection;

/* The one path that needs no credentials. */
#define OPEN_PATH "/-/healthy"

struct header {
    const char *name, *value;
};

struct exchange {
    struct daemon *daemon;
    struct MHD_Connection *connection;
    const char *path;

    /* The reply: 200 and an empty body until the handler says otherwise. */
    unsigned status;
    const char *type;
    struct header header; /* one more, if it has a name */
    struct text *body;
};

typedef void route_fn(struct exchange *exchange);
route_fn get_metrics, get_metrics_json, get_benchmarks, post_benchmarks, get_stalls, get_report,
    get_history, get_status;

/* NULL if the request has none. */
const char *exchange_query(const struct exchange *exchange, const char *key);
const char *exchange_header(const struct exchange *exchange, const char *name);

/* Frees the document. */
void reply_json(struct exchange *exchange, cJSON *document);

/* {"error": ...} under /api, else a line of text. */
void reply_error(struct exchange *exchange, unsigned status, const char *format, ...) PRINTF(3, 4);

/* Picks the route and fills in the reply. */
void route(struct exchange *exchange, const char *method);
