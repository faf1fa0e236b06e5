#include "probes/host/trial_mark.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>

static struct sockaddr_un mark_address(enum marked_kind kind, uint64_t id)
{
    struct sockaddr_un address = { AF_UNIX };

    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "thpmon-trial/%s/%" PRIu64,
             kind == MARKED_PROCESS ? "process" : "cgroup", id);
    return address;
}

static int open_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* Nothing is accepted. The backlog holds days of a daemon's questions. */
int trial_mark(enum marked_kind kind, uint64_t id)
{
    struct sockaddr_un address = mark_address(kind, id);
    int fd = open_socket(), error;

    if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        listen(fd, SOMAXCONN) == 0)
        return fd;
    error = errno;
    close_fd(&fd);
    return -error;
}

bool is_under_trial(enum marked_kind kind, uint64_t id)
{
    struct sockaddr_un address = mark_address(kind, id);
    CLEANUP(close_fd) int fd = open_socket();
    struct ucred maker;

    return connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
           getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){ sizeof maker }) == 0 &&
           maker.uid == 0;
}
