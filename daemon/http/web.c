/* Connections. We accept them ourselves and hand them to libmicrohttpd, which could neither make
 * room at its limit nor time out a client that trickles. We also watch them ourselves: in its
 * epoll mode, libmicrohttpd spins for as long as a TLS handshake waits for the client. */
#include "daemon/http/web.h"

#include "lib/log.h"

#define PATIENCE 10.0    /* seconds for a whole request, and again for taking the reply */
#define ANSWER_GRACE 2.0 /* so long a client that is being answered counts as younger */
#define ACCEPT_PAUSE 0.1
#define CONNECTION_MEMORY (HEAD_LIMIT + 8 * KIB) /* the head, its index, and the reply's head */
#define TLS_VERSIONS "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static void dismiss(struct client *client)
{
    shutdown(client->fd, SHUT_RDWR);
    client->dismissed = true;
}

/* Tells the loop what each connection waits for now. */
static void watch(struct web *web)
{
    fd_set reading = { 0 }, writing = { 0 }, failing = { 0 };
    MHD_UNSIGNED_LONG_LONG wait;

    MHD_get_fdset(web->server, &reading, &writing, &failing, NULL);
    for (struct client *client = web->clients; client < web->clients + MAX_CONNECTIONS; client++)
        if (client->connection)
            sd_event_source_set_io_events(client->activity,
                                          (FD_ISSET(client->fd, &reading) ? EPOLLIN : 0) |
                                              (FD_ISSET(client->fd, &writing) ? EPOLLOUT : 0));

    /* What TLS has buffered does not show on a descriptor. */
    if (MHD_get_timeout(web->server, &wait) == MHD_YES && wait == 0)
        sd_event_source_set_enabled(web->backlog, SD_EVENT_ONESHOT);
}

static void serve_all(struct web *web)
{
    MHD_run(web->server);
    watch(web);
}

static int on_backlog(sd_event_source *source, void *web)
{
    (void)source;
    serve_all(web);
    return 0;
}

/* One connection at a time, so that timers and signals get their turn under load. */
static int on_activity(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct web *web = data;
    fd_set readable = { 0 }, writable = { 0 }, failed = { 0 };

    (void)source;
    if (events & ~EPOLLOUT)
        FD_SET(fd, &readable);
    if (events & ~EPOLLIN)
        FD_SET(fd, &writable);
    MHD_run_from_select(web->server, &readable, &writable, &failed);
    watch(web);
    return 0;
}

static void check_patience(void *data)
{
    struct web *web = data;
    double now = monotonic(), oldest = INFINITY;

    /* First, so that a request which came while the daemon was stopped is not punished for that. */
    serve_all(web);
    for (struct client *client = web->clients; client < web->clients + MAX_CONNECTIONS; client++) {
        if (client->connection && now - client->since >= PATIENCE)
            dismiss(client);
        else if (client->connection)
            oldest = fmin(oldest, client->since);
    }
    web->patience_set = isfinite(oldest);
    if (web->patience_set)
        timer_set(&web->patience, web->daemon->loop, oldest + PATIENCE - now, check_patience, web);
}

static struct client *free_slot(struct web *web)
{
    for (struct client *client = web->clients; client < web->clients + MAX_CONNECTIONS; client++)
        if (!client->connection)
            return client;
    return NULL;
}

static void dismiss_oldest(struct web *web)
{
    struct client *oldest = NULL;

    for (struct client *client = web->clients; client < web->clients + MAX_CONNECTIONS; client++) {
        if (client->connection && client->dismissed)
            return;
        if (client->connection && (!oldest || client->since + client->answering * ANSWER_GRACE <
                                                  oldest->since + oldest->answering * ANSWER_GRACE))
            oldest = client;
    }
    if (oldest)
        dismiss(oldest);
}

static void on_connection(void *data, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code)
{
    struct web *web = data;
    struct client *client = *context;

    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        client->activity = sd_event_source_disable_unref(client->activity);
        client->connection = NULL;
        return;
    }
    client = *context = free_slot(web);
    *client = (struct client){
        .connection = connection,
        .fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .since = monotonic(),
    };
    if (sd_event_add_io(web->daemon->loop, &client->activity, client->fd, EPOLLIN, on_activity,
                        web) < 0)
        dismiss(client);
    if (!web->patience_set)
        timer_set(&web->patience, web->daemon->loop, PATIENCE, check_patience, web);
    web->patience_set = true;
}

static void resume_accepting(void *data)
{
    struct web *web = data;

    for (size_t i = 0; i < web->listeners.count; i++)
        sd_event_source_set_enabled(web->accepting[i], SD_EVENT_ON);
}

static int on_knock(sd_event_source *source, int listener, uint32_t events, void *data)
{
    struct web *web = data;
    struct sockaddr_storage peer = { 0 };
    socklen_t length = sizeof peer;
    int fd;

    (void)events;
    if (!free_slot(web))
        serve_all(web); /* some may have left, or sent their request, since the last look */
    if (!free_slot(web)) {
        dismiss_oldest(web);
        return 0;
    }
    fd = accept4(listener, (struct sockaddr *)&peer, &length, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        MHD_add_connection(web->server, fd, (struct sockaddr *)&peer, length);
        serve_all(web); /* from libmicrohttpd 1.0, a connection is only queued until a run */
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        /* Out of descriptors or memory. The listener stays readable, and would spin the loop. */
        dismiss_oldest(web);
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
        timer_set(&web->resume, web->daemon->loop, ACCEPT_PAUSE, resume_accepting, web);
    }
    return 0;
}

static struct MHD_Daemon *start_server(struct web *web)
{
    const struct access *access = &web->access;
    bool tls = access->certificate.length;
    struct MHD_OptionItem tls_options[] = {
        { tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, access->certificate.data },
        { MHD_OPTION_HTTPS_MEM_KEY, 0, access->key.data },
        { MHD_OPTION_HTTPS_PRIORITIES, 0, (char *)TLS_VERSIONS },
        { access->authorities.length ? MHD_OPTION_HTTPS_MEM_TRUST : MHD_OPTION_END, 0,
          access->authorities.data },
        { MHD_OPTION_END },
    };

    /* clang-format off */
    return MHD_start_daemon(MHD_USE_NO_LISTEN_SOCKET | (tls ? MHD_USE_TLS : 0),
                            0, NULL, NULL, web_answer, web,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, web,
                            MHD_OPTION_NOTIFY_COMPLETED, web_answered, web,
                            MHD_OPTION_UNESCAPE_CALLBACK, web_unescape, web,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
                            MHD_OPTION_ARRAY, tls_options,
                            MHD_OPTION_END);
    /* clang-format on */
}

static int start_web(struct daemon *daemon)
{
    struct web *web = daemon->web = check_alloc(calloc(1, sizeof *web));
    int r;

    web->daemon = daemon;
    if (!access_load(&web->access, daemon->settings))
        return EXIT_USAGE;
    web->server = start_server(web);
    if (!web->server)
        return log_error(1, "cannot start libmicrohttpd");
    if (!listeners_open(&web->listeners, &daemon->settings->listen_addresses,
                        web->access.certificate.length ? "https" : "http"))
        return 1;
    r = sd_event_add_defer(daemon->loop, &web->backlog, on_backlog, web);

    /* Armed again and again at the usual priority, it would keep every other source waiting. */
    if (r >= 0)
        r = sd_event_source_set_priority(web->backlog, SD_EVENT_PRIORITY_IDLE);
    for (size_t i = 0; r >= 0 && i < web->listeners.count; i++)
        r = sd_event_add_io(daemon->loop, &web->accepting[i], web->listeners.fd[i], EPOLLIN,
                            on_knock, web);

    /* The first timer takes a descriptor, which must not wait until there are none. */
    timer_set(&web->resume, daemon->loop, 0, resume_accepting, web);
    return r < 0 ? log_error(1, "cannot watch the sockets: %s", strerror(-r)) : 0;
}

static void stop_web(struct daemon *daemon)
{
    struct web *web = daemon->web;

    if (!web)
        return;
    for (size_t i = 0; i < web->listeners.count; i++)
        sd_event_source_disable_unref(web->accepting[i]);
    sd_event_source_disable_unref(web->backlog);
    timer_cancel(&web->patience);
    timer_cancel(&web->resume);
    if (web->server)
        MHD_stop_daemon(web->server);
    listeners_close(&web->listeners);
    access_free(&web->access);
    gzip_free(&web->gzip);
    text_free(&web->body);
    free(web);
    daemon->web = NULL;
}

const struct part web_part = { .privileged = true, .start = start_web, .stop = stop_web };
