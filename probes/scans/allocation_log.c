/* The allocations that the kernel has logged as failed. It logs only those that have no fallback.
 */
#include "probes/scans/allocation_log.h"

#include "probes/counters/collector.h"
#include "probes/host/kernel_log.h"

#define MARK ": page allocation failure: order:"

/* "dockerd: page allocation failure: order:4, mode:0x40cc0(GFP_KERNEL|__GFP_COMP), nodemask=..." */
static bool parse_failure(char *message, struct failed_allocation *failure)
{
    char *mark = strstr(message, MARK);
    const char *rest = mark ? mark + strlen(MARK) : "";
    uint64_t order;

    /* Other messages quote the names of processes and files, so the mark must follow a comm. */
    if (!mark || mark - message >= 16 || scan_count(&rest, &order) < 0 || order >= MAX_ORDERS)
        return false;
    *mark = '\0';
    CLEAN_COPY(failure->comm, message);
    failure->order = (unsigned)order;
    failure->could_not_wait = strstr(rest, "GFP_ATOMIC") || strstr(rest, "GFP_NOWAIT");
    return true;
}

void allocation_log_parse(char *log, struct text *failures)
{
    for (char *line, *message; (line = next_line(&log));) {
        struct failed_allocation failure = { 0 };

        if (!(message = kernel_message(line, &failure.time)) || !parse_failure(message, &failure))
            continue;
        if (failures->length == MAX_FAILED_ALLOCATIONS * sizeof failure)
            memmove(failures->data, failures->data + sizeof failure,
                    failures->length -= sizeof failure);
        text_add(failures, (const char *)&failure, sizeof failure);
    }
}

static int read_allocation_log(struct collection *collection)
{
    char *log;
    const int r = root_read_kernel_log(collection->root, &log);

    if (r == 0)
        allocation_log_parse(log, &collection->lists[0]);
    return r;
}

static void finish(struct collection *collection)
{
    collection->facts->allocation_log =
        (struct allocation_log){ LIST_ITEMS(collection->lists[0], struct failed_allocation) };
}

const struct collector allocation_log_collector = { read_allocation_log, RECORD(allocation_log),
                                                    finish };
