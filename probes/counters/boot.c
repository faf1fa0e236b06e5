/* /proc/cmdline and /proc/uptime. */
#include <ctype.h>

#include "probes/counters/collector.h"

static const char *const memory_options[] = {
    "transparent_hugepage",
    "transparent_hugepage_shmem",
    "transparent_hugepage_tmpfs",
    "thp_anon",
    "thp_shmem",
    "hugepages",
    "hugepagesz",
    "default_hugepagesz",
    "hugetlb_cma",
    "hugetlb_free_vmemmap",
    "numa",
    "numa_balancing",
    "kernelcore",
    "movablecore",
    "psi",
};

/* As the kernel splits them: at blanks outside double quotes, which are dropped. */
static char *next_argument(char **rest)
{
    char *start = *rest + strspn(*rest, " \t\r\n"), *from = start, *to = start;
    bool quoted = false;

    for (; *from && (quoted || !isspace((unsigned char)*from)); from++) {
        if (*from == '"')
            quoted = !quoted;
        else
            *to++ = *from;
    }
    *rest = from + (*from != '\0');
    *to = '\0';
    return from > start ? start : NULL;
}

/* The option's row, or the table's length. In a name, the kernel takes "-" for "_". */
static size_t find_option(char *argument)
{
    char *equals = argument;
    size_t row = 0;

    for (; *equals && *equals != '='; equals++)
        if (*equals == '-')
            *equals = '_';
    while (row < LENGTH(memory_options) && !(*equals && *argument == *memory_options[row] &&
                                             skip_prefix(argument, memory_options[row]) == equals))
        row++;
    return row;
}

char *next_memory_option(char **rest)
{
    for (char *argument; (argument = next_argument(rest)) && !streq(argument, "--");)
        /* A blank in the value means a stray quote, which may have swallowed other options. */
        if (find_option(argument) < LENGTH(memory_options) && !strpbrk(argument, " \t\r\n"))
            return argument;
    *rest += strlen(*rest);
    return NULL;
}

/* "64", or by node "0:32,1:32". */
static int parse_pool_pages(const char *at, uint64_t *pages)
{
    uint64_t count;

    for (*pages = 0;; at++) {
        if (scan_count(&at, &count) < 0)
            return -EBADMSG;
        if (*at != ':' && __builtin_add_overflow(*pages, count, pages))
            return -ERANGE;
        if (*at != ':' && *at != ',')
            return *at ? -EBADMSG : 0;
    }
}

/* `size` is the value of the hugepagesz before it. Without one, the pool is of the default size. */
static void add_pool(struct snapshot *snapshot, const char *size, const char *count)
{
    double usual = snapshot_get(snapshot, M_HUGETLB_DEFAULT_SIZE, NULL);
    uint64_t bytes = usual > 0 ? (uint64_t)usual : 0, pages;

    if ((size && parse_size(size, &bytes) < 0) || !bytes || parse_pool_pages(count, &pages) < 0)
        return;
    snapshot_count(snapshot, M_BOOT_HUGETLB_PAGES, LABELS(show_count(bytes).text), pages);
}

int collect_boot(struct counters *counters, struct snapshot *snapshot)
{
    const char *values[LENGTH(memory_options)] = { 0 }, *size = NULL;
    char *rest;
    int r = root_read(counters->root, ROOT_FIXED, &rest, "proc/cmdline");

    if (r < 0)
        return r;
    for (char *option; (option = next_memory_option(&rest));) {
        const char *value = strchr(option, '=') + 1;

        if (skip_prefix(option, "hugepages="))
            add_pool(snapshot, size, value);
        else if (skip_prefix(option, "hugepagesz="))
            size = value;
        else
            values[find_option(option)] = value;
        if (skip_prefix(option, "default_hugepagesz="))
            size = value;
    }
    for (size_t i = 0; i < LENGTH(values); i++)
        if (values[i])
            snapshot_count(snapshot, M_BOOT_OPTION, LABELS(memory_options[i], values[i]), 1);
    return 0;
}

/* "350735.47 234388.90" */
int collect_uptime(struct counters *counters, struct snapshot *snapshot)
{
    uint64_t seconds;
    const char *at;
    char *text;
    int r = root_read(counters->root, ROOT_KEEP_OPEN, &text, "proc/uptime");

    if (r < 0)
        return r;
    at = text;
    if (scan_count(&at, &seconds) < 0 || (*at != '.' && *at != ' '))
        return root_garbled(counters->root, "does not start with a number of seconds");
    snapshot_count(snapshot, M_UPTIME, NULL, seconds);
    return 0;
}
