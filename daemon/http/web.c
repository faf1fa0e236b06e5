/* Connections. We accept them ourselves and hand them to libmicrohttpd, which could neither make
 * room at its limit nor time out a client that trickles. We also watch them ourselves: in its
 * epoll mode, libmicrohttpd spins for as long as a TLS handshake waits for the client. */
#include "daemon/http/web.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>

#include "lib/log.h"

#define REQUEST_TIMEOUT 10.0 /* seconds for a whole request, and again for taking the reply */
#define REPLY_GRACE 2.0      /* a client that is taking a reply counts as so much younger */
#define NEWCOMER_GRACE 0.5   /* for a first request, where descriptors are scarce */
#define ACCEPT_PAUSE 0.1
#define SPARE_DESCRIPTORS 12 /* for two children, a file being read, the self-check, sd_notify */
#define CONNECTION_MEMORY (HEAD_LIMIT + 8 * KIB) /* the head, its index, and the reply's head */
#define TLS_VERSIONS "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static void disconnect(struct client *client)
{
    shutdown(client->fd, SHUT_RDWR);
    client->shut_down = true;
}

static double timeout_of(const struct web *web, const struct client *client)
{
    return client->since + (client->state == CLIENT_IDLE ? web->idle_timeout : REQUEST_TIMEOUT);
}

static void on_timeout(void *data);

/* Makes sure that the timer fires by the end of the client's time. */
static void watch_timeout(struct web *web, const struct client *client)
{
    double due = timeout_of(web, client);

    if (!client->shut_down && due < web->next_timeout) {
        web->next_timeout = due;
        timer_set(&web->timeout, web->loop, due - monotonic(), on_timeout, web);
    }
}

/* Serves the connections in the two sets, and tells the loop what each waits for next. A request
 * that is answered at once thus sets no timer. */
static void serve(struct web *web, const fd_set *readable, const fd_set *writable)
{
    fd_set reading = { 0 }, writing = { 0 }, failing = { 0 };
    struct client *client, *end = web->clients + LENGTH(web->clients);
    MHD_UNSIGNED_LONG_LONG wait;

    for (client = web->clients; client < end; client++)
        if (client->connection && client->state == CLIENT_IDLE && FD_ISSET(client->fd, readable))
            web_set_state(client, CLIENT_REQUESTING);
    MHD_run_from_select(web->server, readable, writable, &failing);
    MHD_get_fdset(web->server, &reading, &writing, &failing, NULL);
    for (client = web->clients; client < end; client++) {
        if (!client->connection)
            continue;
        sd_event_source_set_io_events(client->io,
                                      (FD_ISSET(client->fd, &reading) ? EPOLLIN : 0) |
                                          (FD_ISSET(client->fd, &writing) ? EPOLLOUT : 0));
        watch_timeout(web, client);
    }

    /* What TLS has buffered does not show on a descriptor. */
    if (MHD_get_timeout(web->server, &wait) == MHD_YES && wait == 0)
        sd_event_source_set_enabled(web->buffered, SD_EVENT_ONESHOT);
}

static void serve_all(struct web *web)
{
    fd_set readable = { 0 }, writable = { 0 }, failed = { 0 };
    int highest = -1;

    MHD_get_fdset(web->server, &readable, &writable, &failed, &highest);
    if (select(highest + 1, &readable, &writable, NULL, &(struct timeval){ 0 }) >= 0)
        serve(web, &readable, &writable);
}

static int on_buffered(sd_event_source *source, void *web)
{
    (void)source;
    serve_all(web);
    return 0;
}

/* One connection at a time, so that timers and signals get their turn under load. */
static int on_client_io(sd_event_source *source, int fd, uint32_t events, void *web)
{
    fd_set readable = { 0 }, writable = { 0 };

    (void)source;
    if (events & ~EPOLLOUT)
        FD_SET(fd, &readable);
    if (events & ~EPOLLIN)
        FD_SET(fd, &writable);
    serve(web, &readable, &writable);
    return 0;
}

static void on_timeout(void *data)
{
    struct web *web = data;

    /* A request that came while the daemon was stopped is not late. */
    serve_all(web);
    web->next_timeout = INFINITY;
    for (struct client *client = web->clients; client < web->clients + LENGTH(web->clients);
         client++) {
        if (client->connection && timeout_of(web, client) <= monotonic())
            disconnect(client);
        else if (client->connection)
            watch_timeout(web, client);
    }
}

void web_set_state(struct client *client, enum client_state state)
{
    client->state = state;
    client->since = monotonic();
}

static struct client *free_slot(struct web *web)
{
    for (size_t i = 1; i <= web->capacity; i++)
        if (!web->clients[i].connection)
            return &web->clients[i];
    return NULL;
}

static double eviction_order(const struct client *client)
{
    return client->since + (client->state == CLIENT_REPLYING ? REPLY_GRACE : 0);
}

/* Returns false if no client may go yet. With few slots, an ordinary burst of clients would
 * evict one another before their requests arrive, so there newcomers are spared. */
static bool evict_oldest(struct web *web)
{
    double spared_after = web->capacity < MAX_CONNECTIONS ? monotonic() - NEWCOMER_GRACE : INFINITY;
    struct client *oldest = NULL;

    for (struct client *client = web->clients + 1; client <= web->clients + web->capacity;
         client++) {
        if (!client->connection || client->suspended)
            continue;
        if (client->shut_down)
            return true;
        if (client->connected < spared_after &&
            (!oldest || eviction_order(client) < eviction_order(oldest)))
            oldest = client;
    }
    if (oldest)
        disconnect(oldest);
    return oldest;
}

static void on_connection(void *data, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code)
{
    struct web *web = data;
    struct client *client = *context;

    if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
        client->io = sd_event_source_disable_unref(client->io);
        client->connection = NULL;
        return;
    }
    client = *context = web->adding;
    assert(!client->connection);
    *client = (struct client){
        .connection = connection,
        .fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .connected = monotonic(),
    };
    web_set_state(client, CLIENT_REQUESTING);
    if (sd_event_add_io(web->loop, &client->io, client->fd, EPOLLIN, on_client_io, web) < 0)
        disconnect(client);
}

/* Takes over the descriptor. From 1.0, libmicrohttpd only queues it until the next run. */
static void add_client(struct web *web, struct client *slot, int fd,
                       const struct sockaddr_storage *peer, socklen_t length)
{
    const fd_set none = { 0 };

    web->adding = slot;
    MHD_add_connection(web->server, fd, (const struct sockaddr *)peer, length);
    serve(web, &none, &none);
}

int web_connect(struct web *web)
{
    const struct sockaddr_storage peer = { .ss_family = AF_UNIX };
    int ends[2];

    if (web->clients[0].connection)
        serve_all(web);
    if (web->clients[0].connection)
        return -EBUSY;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0)
        return -errno;
    add_client(web, &web->clients[0], ends[0], &peer, sizeof peer.ss_family);
    return ends[1];
}

/* Returns false if accepting should pause, since the socket stays readable. */
static bool accept_client(struct listener_watch *watch)
{
    struct web *web = watch->web;
    struct sockaddr_storage peer = { 0 };
    socklen_t length = sizeof peer;
    int fd;

    if (!free_slot(web))
        serve_all(web); /* some may have left, or sent their request, meanwhile */
    if (!free_slot(web))
        return evict_oldest(web);
    fd = accept4(sd_event_source_get_io_fd(watch->io), (struct sockaddr *)&peer, &length,
                 SOCK_CLOEXEC | SOCK_NONBLOCK);
    watch->behind = fd < 0 && errno != EAGAIN && errno != ECONNABORTED;
    if (fd >= 0)
        add_client(web, free_slot(web), fd, &peer, length);
    else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)
        evict_oldest(web);
    return !watch->behind;
}

static void resume_accepting(void *data);

static int on_listener_io(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct listener_watch *watch = data;

    (void)fd;
    if (events & EPOLLHUP || !accept_client(watch)) {
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
        timer_set(&watch->web->resume, watch->web->loop, ACCEPT_PAUSE, resume_accepting,
                  watch->web);
    }
    return 0;
}

/* One accept shows whether a socket works even while no client waits. */
static void resume_accepting(void *data)
{
    struct web *web = data;

    for (size_t i = 0; i < web->listeners.count; i++) {
        sd_event_source_set_enabled(web->watches[i].io, SD_EVENT_ON);
        if (web->watches[i].behind && free_slot(web))
            on_listener_io(web->watches[i].io, web->listeners.fd[i], EPOLLIN, &web->watches[i]);
    }
}

bool web_is_accepting(struct web *web)
{
    bool accepting = true;

    for (size_t i = 0; i < web->listeners.count; i++) {
        struct pollfd listener = { .fd = web->listeners.fd[i], .events = POLLIN };

        poll(&listener, 1, 0);
        accepting = accepting && !web->watches[i].behind && !(listener.revents & ~POLLIN);
        web->watches[i].behind |= listener.revents == POLLIN;
    }
    return accepting;
}

static struct MHD_Daemon *start_server(struct web *web, const struct access *access)
{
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
    return MHD_start_daemon(MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
                                (tls ? MHD_USE_TLS : 0),
                            0, NULL, NULL, web_on_request, web,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, web,
                            MHD_OPTION_NOTIFY_COMPLETED, web_on_completed, web,
                            MHD_OPTION_UNESCAPE_CALLBACK, web_unescape, web,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
                            MHD_OPTION_ARRAY, tls_options,
                            MHD_OPTION_END);
    /* clang-format on */
}

static void log_listeners(const struct web *web)
{
    listeners_log(&web->listeners, web->access.certificate.length ? "https" : "http");
}

static bool watch_listeners(struct web *web)
{
    for (size_t i = 0; i < web->listeners.count; i++) {
        int r;

        web->watches[i] = (struct listener_watch){ .web = web, .behind = true };
        r = sd_event_add_io(web->loop, &web->watches[i].io, web->listeners.fd[i], EPOLLIN,
                            on_listener_io, &web->watches[i]);
        if (r < 0)
            return log_error(false, "cannot watch the sockets: %s", strerror(-r));
    }
    return true;
}

static void unwatch_listeners(struct web *web)
{
    for (size_t i = 0; i < web->listeners.count; i++)
        web->watches[i].io = sd_event_source_disable_unref(web->watches[i].io);
}

/* Closes every connection. */
static void stop_server(struct web *web)
{
    web_stop_offload(web);
    if (web->server)
        MHD_stop_daemon(web->server);
}

int web_open(struct web *web, sd_event *loop, const struct settings *settings,
             const struct route *routes, void *data)
{
    int r;

    *web = (struct web){ .loop = loop,
                         .routes = routes,
                         .data = data,
                         .idle_timeout = settings->idle_timeout,
                         .next_timeout = INFINITY,
                         .offload.hung = -INFINITY };
    if (!access_load(&web->access, settings, &(struct access){ 0 }))
        return EXIT_USAGE;
    web->server = start_server(web, &web->access);
    if (!web->server)
        return log_error(1, "cannot start libmicrohttpd");
    if (!listeners_open(&web->listeners, &settings->listen_addresses) || !watch_listeners(web))
        return 1;
    log_listeners(web);
    r = sd_event_add_defer(loop, &web->buffered, on_buffered, web);

    /* Armed again and again at the usual priority, it would keep every other source waiting. */
    if (r >= 0)
        r = sd_event_source_set_priority(web->buffered, SD_EVENT_PRIORITY_IDLE);

    /* The first timer takes a descriptor, which must not wait until there are none. */
    timer_set(&web->resume, loop, 0, resume_accepting, web);
    return r < 0 ? log_error(1, "cannot watch the sockets: %s", strerror(-r)) : 0;
}

/* The cache of kernel files may take any descriptor in the lower half of the limit. */
static size_t count_free_descriptors(size_t enough)
{
    struct rlimit limit = { 0 };
    size_t count = 0;

    getrlimit(RLIMIT_NOFILE, &limit);
    for (rlim_t fd = limit.rlim_cur / 2; fd < limit.rlim_cur && count < enough; fd++)
        count += fcntl((int)fd, F_GETFD) < 0;
    return count;
}

void web_start(struct web *web)
{
    size_t available = count_free_descriptors(SPARE_DESCRIPTORS + MAX_CONNECTIONS);

    web->capacity = available > SPARE_DESCRIPTORS ? available - SPARE_DESCRIPTORS : 1;
    if (web->capacity < MAX_CONNECTIONS)
        log_message(LOG_WARNING, "the limit on open files leaves room for %zu of %d connections",
                    web->capacity, MAX_CONNECTIONS);
    resume_accepting(web);
}

/* Swaps the two sets of secrets. libmicrohttpd takes those of TLS only when it starts. */
static bool replace_server(struct web *web, struct access *access)
{
    struct MHD_Daemon *server = start_server(web, access);
    struct access old = web->access;

    if (!server)
        return log_error(false, "cannot start libmicrohttpd");
    stop_server(web);
    web->server = server;
    web->access = *access;
    *access = old;
    return true;
}

static bool move_listeners(struct web *web, const struct list *addresses)
{
    unwatch_listeners(web);
    return listeners_move(&web->listeners, addresses) && watch_listeners(web);
}

enum web_change web_reload(struct web *web, const struct settings *old,
                           const struct settings *fresh, struct list *changed_secrets)
{
    CLEANUP(access_free) struct access access = { 0 };
    bool new_addresses = option_differs(option_find(SERVE, "web.listen-address"), old, fresh);
    bool applied = true;

    if (!access_load(&access, fresh, &web->access))
        return WEB_FAILED;
    access_list_changes(&web->access, &access, changed_secrets);
    web->idle_timeout = fresh->idle_timeout;
    if (!changed_secrets->count && !new_addresses)
        return WEB_UNCHANGED;
    if (!replace_server(web, &access))
        return WEB_FAILED;
    if (new_addresses && !web->listeners.from_systemd) {
        applied = move_listeners(web, &fresh->listen_addresses);
        if (!applied && !move_listeners(web, &old->listen_addresses))
            return WEB_DEAF;
    }
    log_listeners(web);
    resume_accepting(web);
    return applied ? WEB_REPLACED : WEB_FAILED;
}

void web_set_locked(struct web *web, bool locked)
{
    web->locked = locked;
}

void web_close(struct web *web)
{
    stop_server(web);
    unwatch_listeners(web);
    sd_event_source_disable_unref(web->buffered);
    timer_cancel(&web->timeout);
    timer_cancel(&web->resume);
    listeners_close(&web->listeners);
    access_free(&web->access);
    gzip_free(&web->gzip);
    text_free(&web->body);
}
