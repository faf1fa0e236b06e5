/* Listening sockets: those that systemd passed, or else our own. */
#pragma once

#include "lib/list.h"

#define MAX_LISTENERS 16

struct listeners {
    int fd[MAX_LISTENERS];
    size_t count;
};

/* Says where it listens, or why it cannot. Close them either way. */
bool listeners_open(struct listeners *listeners, const struct list *addresses, const char *scheme);

/* Tries the addresses without taking their ports, which a running daemon may have. Returns -EINVAL
 * if no host could listen on them all, and -EADDRNOTAVAIL if this one cannot. Logs why. */
int listeners_check(const struct list *addresses);
void listeners_close(struct listeners *listeners);
