/* Every reader of /proc and /sys, with the rules and renderers behind them. An input is a host:
 * for each file a form feed, its path, a newline and its content. */
#include <ftw.h>
#include <sys/stat.h>

#include "tests/fuzz/fuzz.h"

static void unpack_file(const char *start, const char *end)
{
    const char *newline = memchr(start, '\n', (size_t)(end - start));
    char path[200];

    if (!newline)
        return;
    FORMAT(path, "host/%.*s", (int)(newline - start), start);
    if (strstr(path, ".."))
        return;
    for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    save_bytes(path, newline + 1, (size_t)(end - newline - 1));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *at = (const char *)data, *end = at + size;
    int status;

    for (const char *next; at < end; at = next + (next < end)) {
        next = memchr(at, '\f', (size_t)(end - at)) ?: end;
        unpack_file(at, next);
    }

    /* Garbage is never a failure. Only a directory without any kernel file is refused. */
    status =
        RUN("metrics", "--root=host", "--process.largest=3", size & 1 ? "--json" : "--no-json");
    require(status == 0 || status == EXIT_USAGE);
    require(RUN("report", "--root=host", size & 2 ? "--json" : "--no-json") == status);
    nftw("host", remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return 0;
}
