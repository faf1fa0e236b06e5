/* Listening sockets: those that systemd passed, or else our own. */
#pragma once

#include "lib/list.h"

#define MAX_LISTENERS 16

struct listeners {
    int fd[MAX_LISTENERS];
    size_t count;
    bool from_systemd;
};

/* Says why if it cannot. Close them either way. */
bool listeners_open(struct listeners *listeners, const struct list *addresses);

/* Closes our own sockets, and opens these instead. After a failure none is open. */
bool listeners_move(struct listeners *listeners, const struct list *addresses);

/* Says where they listen. */
void listeners_log(const struct listeners *listeners, const char *scheme);

/* Tries the addresses without taking their ports, which a running daemon may have. Returns -EINVAL
 * if no host could listen on them all, and -EADDRNOTAVAIL if this one cannot. Logs why. */
int listeners_check(const struct list *addresses);
void listeners_close(struct listeners *listeners);
