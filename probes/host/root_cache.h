/* What a root keeps of the files that it has read, by path. Reading an open file again costs a
 * fraction of opening it. */
#pragma once

#include "lib/text.h"

#define ROOT_CACHE_SLOTS 1024 /* at most half are used */

struct cached_file {
    char *path;
    int fd;              /* -1 if only the content is kept */
    size_t length;       /* at the last read of the descriptor */
    struct text kept;    /* the content */
    bool is_missing;     /* a setting that this kernel does not have */
    unsigned generation; /* of the cache, when a setting was last read */
};

struct root_cache {
    struct cached_file slots[ROOT_CACHE_SLOTS];
    size_t count;
    unsigned generation; /* counts from 1 how often the settings were forgotten */
    int fd_limit;        /* only lower descriptors are kept */
};

/* It keeps only descriptors whose numbers are below half of RLIMIT_NOFILE, which leaves the other
 * half to the rest of the process. Clear it, then free it. */
struct root_cache *root_cache_new(void);
/* NULL if the path is not cached. */
struct cached_file *root_cache_find(struct root_cache *cache, const char *path);

/* Adds a path that is not cached, and takes over `fd` unless it is -1. NULL if there is no room. */
struct cached_file *root_cache_add(struct root_cache *cache, const char *path, int fd);

void root_cache_clear(struct root_cache *cache);
