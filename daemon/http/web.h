/* The HTTP server: web.c has the connections, request.c the requests. */
#pragma once

#include <microhttpd.h>

#include "daemon/http/access.h"
#include "daemon/http/exchange.h"
#include "daemon/http/gzip.h"
#include "daemon/http/listen.h"
#include "lib/child.h"

/* Binds the sockets and reads the secrets. Returns 0, or logs why not and returns an exit status.
 * Close it either way. `data` is for the handlers. */
struct web;
int web_open(struct web *web, sd_event *loop, const struct settings *settings,
             const struct route *routes, void *data);

/* Starts to accept clients. Call it when all else has opened its descriptors: the connections get
 * what the limit on open files leaves. */
void web_start(struct web *web);
void web_close(struct web *web);

enum web_change {
    WEB_UNCHANGED,
    WEB_REPLACED, /* every connection was closed, so that none outlives the old settings */
    WEB_FAILED,   /* the server may be more open than the fresh settings say */
    WEB_DEAF      /* it can listen on neither the fresh addresses nor the old */
};

/* Reads the secrets again, applies them and the addresses, and logs the cause of a failure. Adds
 * the names of the options whose secrets have changed to the list, which starts empty. */
enum web_change web_reload(struct web *web, const struct settings *old,
                           const struct settings *fresh, struct list *changed_secrets);

/* While it is locked, a route answers 503 unless it has a `get_while_locked`. */
void web_set_locked(struct web *web, bool locked);

/* The rest is private to this directory. */

#define MAX_CONNECTIONS 64
#define HEAD_LIMIT (8 * KIB)
#define HEALTH_PATH "/-/healthy" /* the one path that needs no credentials */

enum client_state {
    CLIENT_REQUESTING, /* new, or in the middle of a request */
    CLIENT_REPLYING,
    CLIENT_IDLE /* between requests */
};

struct client {
    struct MHD_Connection *connection; /* NULL for a free slot */
    int fd;
    sd_event_source *io;
    enum client_state state;
    double connected, since; /* when it was accepted, and when it entered its state */
    bool shut_down;          /* by us; libmicrohttpd has yet to close it */
    size_t received;         /* bytes of this request's body */

    /* For a request that a child answers. */
    bool suspended;
    struct MHD_Response *response; /* what the child made */
    unsigned status;
    const char *failure; /* or why it made nothing */
};

/* The one child that makes a reply. */
struct offload {
    struct child child;
    struct client *client; /* NULL once it has been given up */
    int body;              /* a memfd that the child fills, while there is a client */
    struct timer deadline;
    double hung; /* when the last child was given up */
};

struct listener_watch {
    struct web *web;
    sd_event_source *io;
    bool behind; /* a client has waited, or accept has failed, and none was accepted since */
};

struct web {
    sd_event *loop;
    const struct route *routes;
    void *data;
    double idle_timeout;
    struct access access;
    bool locked;
    struct listeners listeners;
    struct listener_watch watches[MAX_LISTENERS];
    struct MHD_Daemon *server;
    sd_event_source *buffered;
    struct timer timeout, resume;
    double next_timeout;                        /* when `timeout` fires; infinite if it is unset */
    size_t capacity;                            /* connections, without the self-check's */
    struct client clients[1 + MAX_CONNECTIONS]; /* the first is the self-check's */
    struct client *adding;                      /* the slot for on_connection */
    struct text body;
    struct gzip gzip;
    struct offload offload;
    void (*on_answer)(void *data); /* a client has had its whole reply; may be NULL */
    void *answer_data;
};

void web_set_state(struct client *client, enum client_state state);

struct client *web_client(struct MHD_Connection *connection);

/* The body as this client wants it, which is web->body unless it is compressed. */
const struct text *web_encode(const struct exchange *exchange);
void web_add_headers(struct MHD_Response *response, const struct exchange *exchange,
                     bool compressed);

/* Ends the child, and lets all clients that wait for it go on. */
void web_stop_offload(struct web *web);

/* For the self-check: our end of a new connection to the server, or a negative errno. */
int web_connect(struct web *web);

/* False if a listening socket is broken, or has had a client waiting since the last call. */
bool web_is_accepting(struct web *web);

/* libmicrohttpd's callbacks. */
enum MHD_Result web_on_request(void *data, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *upload,
                               size_t *upload_size, void **request);
void web_on_completed(void *data, struct MHD_Connection *connection, void **request,
                      enum MHD_RequestTerminationCode how);
size_t web_unescape(void *data, struct MHD_Connection *connection, char *text);
