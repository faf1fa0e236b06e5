/* A request and its reply, as a route's handler sees them. */
#pragma once

#include <cJSON.h>

#include "daemon/settings/address.h"
#include "lib/text.h"

struct MHD_Connection;
struct web;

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

    struct web *web;
};

/* A table of routes ends with a row whose path is NULL. NAME at a path's end stands for any text.
 */
struct route {
    const char *path;
    void (*get)(struct exchange *exchange);              /* also serves HEAD */
    void (*post)(struct exchange *exchange);             /* may be NULL */
    void (*get_while_locked)(struct exchange *exchange); /* may be NULL; see web_set_locked */
};

/* The client's host, which is empty on a Unix socket. */
struct address exchange_peer(const struct exchange *exchange);

/* NULL if the request has none. */
const char *exchange_query(const struct exchange *exchange, const char *key);
const char *exchange_header(const struct exchange *exchange, const char *name);

bool exchange_wants_html(const struct exchange *exchange);

/* Frees the document. */
void reply_json(struct exchange *exchange, cJSON *document);

/* For a reply that can block, or takes much memory: has `make` write it in a fork of the daemon.
 * Returns NULL if that is under way. The handler may then be called again for the same request, and
 * this may return why no child could do it, so that the handler replies in another way. */
const char *reply_from_child(struct exchange *exchange,
                             void (*make)(struct exchange *exchange, void *data), void *data);

/* {"error": ...} under /api; elsewhere a page for a browser, or a line of text. */
void reply_error(struct exchange *exchange, unsigned status, const char *format, ...) PRINTF(3, 4);
