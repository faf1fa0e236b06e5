/* A program for thpmon compare to run.
 *
 *   heap chase MIB HOPS   follows a random cycle through memory from malloc
 *   heap sparse MIB       writes one byte in every 2 MiB of it
 *   heap dense MIB [OWN]  writes all of it, and OWN MiB that it maps by itself
 *   heap own MIB          writes only memory that it maps by itself
 *   heap advised MIB      the same, asking for THP
 *   heap shared MIB       the same, as shared memory
 *
 * All but chase then hold their memory until thpmon has had time to look at it. */
#include <sys/mman.h>

#include "lib/base.h"

static void *volatile escaped;

static void touch(volatile char *memory, size_t size, size_t step)
{
    for (size_t at = 0; at < size; at += step)
        memory[at] = 1;
}

static void chase(size_t size, size_t hops)
{
    size_t count = size / sizeof(size_t) / 8, at = 0, *lines = check_alloc(malloc(size));

    /* A full-period generator, since the count is a power of two. */
    for (size_t i = 0; i < count; i++)
        lines[8 * i] = (i * 6364136223846793005U + 1442695040888963407U) & (count - 1);
    while (count && hops--)
        at = lines[8 * at];
    printf("ended at %zu\n", at);
    free(lines);
}

static void map(size_t size, int flags, bool advised)
{
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);

    check_alloc(memory == MAP_FAILED ? NULL : memory);
    if (advised)
        madvise(memory, size, MADV_HUGEPAGE);
    touch(memory, size, 4 * KIB);
}

/* The number after a key in a process's status, or -1 if no line starts so. */
static long status_of(long pid, const char *key)
{
    CLEANUP(close_file) FILE *status = NULL;
    char line[256];

    FORMAT(line, "/proc/%ld/status", pid);
    status = fopen(line, "re");
    while (status && fgets(line, sizeof line, status))
        if (skip_prefix(line, key))
            return strtol(line + strlen(key), NULL, 10);
    return -1;
}

/* thpmon's keeper leads our session, and naps between samples. On a busy machine no fixed time
 * would be enough for it. In a timed run it sleeps through, and there is nothing to wait for. */
static void hold(void)
{
    static const char naps[] = "voluntary_ctxt_switches:";
    long keeper = getsid(0), first = status_of(keeper, naps), last = first;

    for (int i = 0, asleep = 0; i < 10000 && last < first + 30 && asleep < 20; i++) {
        long now = status_of(keeper, naps);

        asleep = now == last && status_of(keeper, "State:\tS") == 0 ? asleep + 1 : 0;
        last = now;
        usleep(1000);
    }
}

int main(int count, char **arguments)
{
    size_t size = count > 2 ? strtoul(arguments[2], NULL, 10) * MIB : 0;
    size_t other = count > 3 ? strtoul(arguments[3], NULL, 10) : 0;

    if (!size)
        return 2;
    if (streq(arguments[1], "chase")) {
        chase(size, other);
        return 0;
    }
    if (streq(arguments[1], "advised") || streq(arguments[1], "own")) {
        map(size, MAP_PRIVATE, streq(arguments[1], "advised"));
    } else if (streq(arguments[1], "shared")) {
        map(size, MAP_SHARED, false);
    } else {
        escaped = check_alloc(malloc(size));
        touch(escaped, size, streq(arguments[1], "sparse") ? 2 * MIB : 4 * KIB);
        if (other)
            map(other * MIB, MAP_PRIVATE, false);
    }
    hold();
    return 0;
}
