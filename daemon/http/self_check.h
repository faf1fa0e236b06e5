/* Proves that the server answers, by a request of our own through the event loop, with TLS if it is
 * on. The request goes over a socket pair, and the listening sockets are checked apart: a firewall,
 * a network namespace or a socket's owner may keep us out where clients get in. A reply to
 * a real client stands in for the request. */
#pragma once

#include <gnutls/gnutls.h>

#include "daemon/http/web.h"

struct self_check {
    /* Set by the owner. */
    struct web *web;
    double interval;
    void *data;
    void (*on_pass)(void *data);

    struct timer timer;
    double passed; /* when, on the monotonic clock */
    bool failing;
    sd_event_source *io; /* owns the socket; NULL unless a request is under way */
    gnutls_session_t tls;
    gnutls_certificate_credentials_t credentials;
    bool sent;
    char status[sizeof "HTTP/1.1 200"]; /* the start of the reply */
};

/* Checks now, and at each interval until it is stopped. Logs the first of a run of failures. */
void self_check_start(struct self_check *check);
void self_check_stop(struct self_check *check);
