#include "probes/host/root_cache.h"

#include <sys/resource.h>

#include "lib/hash.h"

struct root_cache *root_cache_new(void)
{
    struct root_cache *cache = check_alloc(calloc(1, sizeof *cache));
    struct rlimit limit = { 0 };

    cache->generation = 1;
    getrlimit(RLIMIT_NOFILE, &limit);
    cache->fd_limit = (int)MIN(limit.rlim_cur / 2, INT_MAX);
    return cache;
}

/* The slot that holds the path, or the empty one that would. */
static struct cached_file *find_slot(struct root_cache *cache, const char *path)
{
    size_t slot = hash_bytes(0, path, strlen(path)) % ROOT_CACHE_SLOTS;

    while (cache->slots[slot].path && !streq(cache->slots[slot].path, path))
        slot = (slot + 1) % ROOT_CACHE_SLOTS;
    return &cache->slots[slot];
}

struct cached_file *root_cache_find(struct root_cache *cache, const char *path)
{
    struct cached_file *file = find_slot(cache, path);

    return file->path ? file : NULL;
}

struct cached_file *root_cache_add(struct root_cache *cache, const char *path, int fd)
{
    struct cached_file *file = find_slot(cache, path);

    assert(!file->path);
    if (cache->count >= ROOT_CACHE_SLOTS / 2 || fd >= cache->fd_limit)
        return NULL;
    *file = (struct cached_file){ .path = check_alloc(strdup(path)), .fd = fd };
    cache->count++;
    return file;
}

void root_cache_clear(struct root_cache *cache)
{
    for (struct cached_file *file = cache->slots; file < cache->slots + ROOT_CACHE_SLOTS; file++) {
        if (!file->path)
            continue;
        close_fd(&file->fd);
        text_free(&file->kept);
        free(file->path);
        file->path = NULL;
    }
    cache->count = 0;
}
