/* Listening sockets: those that systemd passed, or else our own. */
#pragma once

#include "daemon/settings/options.h"

#define MAX_LISTENERS 16

struct address {
    char host[256], port[8]; /* an empty host is every address */
};

/* "127.0.0.1:10513", "[::1]:10513", ":10513" or "localhost:10513". Returns -EBADMSG. */
int address_parse(const char *text, struct address *address);

struct listeners {
    int fd[MAX_LISTENERS];
    size_t count;
};

/* Says where it listens, or why it cannot. Close them either way. */
bool listeners_open(struct listeners *listeners, const struct list *addresses, const char *scheme);
void listeners_close(struct listeners *listeners);
