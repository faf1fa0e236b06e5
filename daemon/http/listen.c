#include "daemon/http/listen.h"

#include <fcntl.h>
#include <netdb.h>
#include <systemd/sd-daemon.h>

#include "daemon/settings/address.h"
#include "lib/log.h"

/* What a check would have bound. */
struct claims {
    struct claim {
        int family;
        struct address numeric;
    } claim[MAX_LISTENERS];
    int refusal; /* a negative errno, if one of them rules out another */
};

static bool is_wildcard(const struct claim *claim)
{
    return streq(claim->numeric.host, "0.0.0.0") || streq(claim->numeric.host, "::");
}

static bool overlap(const struct claim *a, const struct claim *b)
{
    return a->family == b->family && streq(a->numeric.port, b->numeric.port) &&
           !streq(a->numeric.port, "0") &&
           (is_wildcard(a) || is_wildcard(b) || streq(a->numeric.host, b->numeric.host));
}

/* Notes the address, since sockets that do not listen may share one. */
static int claim_address(struct claims *claims, size_t count, const struct addrinfo *at)
{
    struct claim *new = &claims->claim[count];

    new->family = at->ai_family;
    getnameinfo(at->ai_addr, at->ai_addrlen, new->numeric.host, sizeof new->numeric.host,
                new->numeric.port, sizeof new->numeric.port, NI_NUMERICHOST | NI_NUMERICSERV);
    for (size_t i = 0; i < count; i++)
        if (overlap(&claims->claim[i], new))
            return claims->refusal = -EADDRINUSE;
    return 0;
}

/* `claims` is NULL unless this is a check, during which the running daemon may hold the port. */
static int listen_on(struct listeners *listeners, const struct addrinfo *at, bool ipv6_only,
                     struct claims *claims)
{
    CLEANUP(close_fd) int fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const int yes = 1, only = ipv6_only;

    if (listeners->count == MAX_LISTENERS)
        return claims ? claims->refusal = -E2BIG : -E2BIG;
    if (claims && claim_address(claims, listeners->count, at) < 0)
        return claims->refusal;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) < 0 ||
        (at->ai_family == AF_INET6 &&
         setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &only, sizeof only) < 0) ||
        (bind(fd, at->ai_addr, at->ai_addrlen) < 0 && !(claims && errno == EADDRINUSE)) ||
        (!claims && listen(fd, SOMAXCONN) < 0))
        return -errno;
    listeners->fd[listeners->count++] = fd;
    fd = -1;
    return 0;
}

/* A name can stand for an IPv6 address on a host that has none: one of its addresses will do. */
static const char *open_address(struct listeners *listeners, const char *text, bool one_of_several,
                                struct claims *claims)
{
    const struct addrinfo hints = { .ai_flags = AI_PASSIVE | AI_NUMERICSERV,
                                    .ai_socktype = SOCK_STREAM };
    size_t before = listeners->count;
    struct address address = { 0 };
    struct addrinfo *found;
    bool tolerable = true;
    int r;

    address_parse(text, &address);
    r = getaddrinfo(*address.host ? address.host : NULL, address.port, &hints, &found);
    if (r != 0)
        return gai_strerror(r);
    for (const struct addrinfo *at = found; at && tolerable; at = at->ai_next) {
        r = listen_on(listeners, at, one_of_several || found->ai_next, claims);
        tolerable = r == 0 || r == -EAFNOSUPPORT || r == -EADDRNOTAVAIL;
    }
    freeaddrinfo(found);
    if (r == -E2BIG)
        return "more than " DIGITS_OF(MAX_LISTENERS) " addresses";
    return tolerable && listeners->count > before ? NULL : strerror(-r);
}

/* Port 0 is a new port each time. */
static bool is_repeat(const struct list *addresses, size_t at)
{
    struct address address = { 0 };
    size_t first = 0;

    while (!streq(addresses->item[first], addresses->item[at]))
        first++;
    address_parse(addresses->item[at], &address);
    return first < at && !streq(address.port, "0");
}

static bool open_addresses(struct listeners *listeners, const struct list *addresses,
                           struct claims *claims)
{
    bool opened = true;

    for (size_t i = 0; i < addresses->count; i++) {
        const char *cause;
        bool may_work_elsewhere;

        if (is_repeat(addresses, i))
            continue;
        cause = open_address(listeners, addresses->item[i], addresses->count > 1, claims);
        if (!cause)
            continue;
        opened = false;
        may_work_elsewhere = claims && !claims->refusal;
        log_message(may_work_elsewhere ? LOG_WARNING : LOG_ERR, "cannot listen on %s: %s",
                    addresses->item[i], cause);
        if (!may_work_elsewhere)
            break;
    }
    return opened;
}

int listeners_check(const struct list *addresses)
{
    CLEANUP(listeners_close) struct listeners listeners = { 0 };
    struct claims claims = { 0 };

    return open_addresses(&listeners, addresses, &claims) ? 0
           : claims.refusal                               ? -EINVAL
                                                          : -EADDRNOTAVAIL;
}

static void log_address(int fd, const char *scheme)
{
    struct sockaddr_storage bound = { 0 };
    socklen_t length = sizeof bound;
    struct address address;

    if (getsockname(fd, (struct sockaddr *)&bound, &length) == 0 && bound.ss_family != AF_UNIX &&
        getnameinfo((struct sockaddr *)&bound, length, address.host, sizeof address.host,
                    address.port, sizeof address.port, NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        log_message(LOG_INFO,
                    bound.ss_family == AF_INET6 ? "listening on %s://[%s]:%s"
                                                : "listening on %s://%s:%s",
                    scheme, address.host, address.port);
}

bool listeners_open(struct listeners *listeners, const struct list *addresses)
{
    int passed = sd_listen_fds(true);

    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + passed; fd++) {
        if (passed > MAX_LISTENERS || sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, 1) <= 0)
            return log_error(false,
                             "systemd must pass at most %d sockets, each a ListenStream with "
                             "Accept=no",
                             MAX_LISTENERS);
        fcntl(fd, F_SETFL, O_NONBLOCK);
        listeners->fd[listeners->count++] = fd;
    }
    listeners->from_systemd = passed > 0;
    return listeners->from_systemd || open_addresses(listeners, addresses, NULL);
}

bool listeners_move(struct listeners *listeners, const struct list *addresses)
{
    /* A child that was just forked may still hold a copy, which would keep the port taken. */
    for (size_t i = 0; i < listeners->count; i++)
        shutdown(listeners->fd[i], SHUT_RDWR);
    listeners_close(listeners);
    if (open_addresses(listeners, addresses, NULL))
        return true;
    listeners_close(listeners);
    return false;
}

void listeners_log(const struct listeners *listeners, const char *scheme)
{
    if (listeners->from_systemd)
        log_message(LOG_INFO, "the socket unit's ListenStream replaces web.listen-address");
    for (size_t i = 0; i < listeners->count; i++)
        log_address(listeners->fd[i], scheme);
}

void listeners_close(struct listeners *listeners)
{
    while (listeners->count)
        close(listeners->fd[--listeners->count]);
}
