/* A request and its reply, as a route's handler sees them. */
#pragma once

#include <cJSON.h>

#include "daemon/settings/address.h"
#include "lib/text.h"

struct MHD_Connection;

struct header {
    const char *name, *value;
};

struct exchange {
    void *data; /* as given to web_open */
    struct MHD_Connection *connection;
    const char *path;

    /* The reply: 200 and an empty body until the handler says otherwise. */
    unsigned status;
    const char *type;
    struct header header; /* one more, if it has a name */
    struct text *body;
};

/* A table of routes ends with a row whose path is NULL. */
struct route {
    const char *path;
    void (*get)(struct exchange *exchange);  /* also serves HEAD */
    void (*post)(struct exchange *exchange); /* may be NULL */
};

/* The client's host, which is empty on a Unix socket. */
struct address exchange_peer(const struct exchange *exchange);

/* NULL if the request has none. */
const char *exchange_query(const struct exchange *exchange, const char *key);
const char *exchange_header(const struct exchange *exchange, const char *name);

/* Frees the document. */
void reply_json(struct exchange *exchange, cJSON *document);

/* {"error": ...} under /api, else a line of text. */
void reply_error(struct exchange *exchange, unsigned status, const char *format, ...) PRINTF(3, 4);
