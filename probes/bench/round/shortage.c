#include "probes/bench/round/shortage.h"

#include "probes/process/room.h"

/* A round is admitted with at least as much room left in its cgroup as it takes, and nine times as
 * much on the host. It stops once half of the first is gone, or two thirds of the second. */
#define LEAST_IN_CGROUP 0.5
#define LEAST_ON_HOST 3

bool memory_has_become_short(struct root *host, double held, char why[REASON_SIZE])
{
    const struct room room = room_read(host);

    if (room.cgroup.available < LEAST_IN_CGROUP * held)
        return !set_error(why, "its cgroup has only %s left",
                          show_bytes(room.cgroup.available).text);
    if (room.host.available < LEAST_ON_HOST * held)
        return !set_error(why, "the host has only %s available",
                          show_bytes(room.host.available).text);
    return false;
}
