/* What a root keeps of the files that it has read, by path. Reading an open file again costs a
 * fraction of opening it. */
#pragma once

#include "lib/text.h"

#define ROOT_CACHE_SLOTS 512 /* at most half are used */

struct cached_file {
    char *path;
    int fd;            /* -1 if the content is kept instead */
    size_t length;     /* at the last read of the descriptor */
    struct text fixed; /* the content */
};

struct root_cache {
    struct cached_file slots[ROOT_CACHE_SLOTS];
    size_t count;
    int fd_limit; /* only lower descriptors are kept */
};

/* NULL if the path is not cached. */
struct cached_file *root_cache_find(struct root_cache *cache, const char *path);

/* Adds a path that is not cached, and takes over `fd` unless it is -1. NULL if there is no room. */
struct cached_file *root_cache_add(struct root_cache *cache, const char *path, int fd);

void root_cache_clear(struct root_cache *cache);

/* Sets fd_limit from RLIMIT_NOFILE, and clears the cache if that has fallen. */
void root_cache_fit_limit(struct root_cache *cache);
