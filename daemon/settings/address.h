#pragma once

struct address {
    char host[256], port[8]; /* an empty host is every address */
};

/* "127.0.0.1:10513", "[::1]:10513", ":10513" or "localhost:10513". Returns -EBADMSG. */
int address_parse(const char *text, struct address *address);
