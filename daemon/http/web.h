/* What the two halves of the web server share: web.c has the connections, request.c the requests.
 */
#pragma once

#include <microhttpd.h>

#include "daemon/http/access.h"
#include "daemon/http/gzip.h"
#include "daemon/http/listen.h"
#include "daemon/serve/daemon.h"

#define MAX_CONNECTIONS 64
#define HEAD_LIMIT (8 * KIB)

struct client {
    struct MHD_Connection *connection; /* NULL for a free slot */
    int fd;
    sd_event_source *activity;
    double since;    /* when it began to wait for a request, or to be answered */
    bool answering;  /* it has sent a complete request */
    bool dismissed;  /* shut down, and not yet closed */
    size_t received; /* bytes of this request's body */
};

struct web {
    struct daemon *daemon;
    struct access access;
    struct listeners listeners;
    struct MHD_Daemon *server;
    sd_event_source *accepting[MAX_LISTENERS], *backlog;
    struct timer patience, resume;
    bool patience_set;
    struct client clients[MAX_CONNECTIONS];
    struct text body;
    struct gzip gzip;
};

enum MHD_Result web_answer(void *data, struct MHD_Connection *connection, const char *path,
                           const char *method, const char *version, const char *upload,
                           size_t *upload_size, void **request);
void web_answered(void *data, struct MHD_Connection *connection, void **request,
                  enum MHD_RequestTerminationCode how);
size_t web_unescape(void *data, struct MHD_Connection *connection, char *text);
