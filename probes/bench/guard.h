/* What keeps a scheduled round from being noticed on a production host. */
#pragma once

#include "probes/bench/placement.h"
#include "probes/results/result.h"

/* Why a round was skipped or cut short. The last three are seen by its parent. */
enum skip {
    SKIP_NONE,
    SKIP_MEMORY,
    SKIP_PRESSURE,
    SKIP_BUSY,
    SKIP_SHARED_CPU,
    SKIP_STALLS,
    SKIP_BUDGET,
    SKIP_DEADLINE,
    SKIP_KILLED,
    SKIP_FAILED,
    SKIP_COUNT
};
extern const char *const skip_names[SKIP_COUNT];

#define SMALLEST_ROUND_BUFFER (32 * MIB)

/* Kernel counters that show who had to wait for memory. */
struct strain {
    uint64_t compactions, reclaims, swapped;
};

struct guard {
    double cpu_budget, stall_budget; /* seconds */
    const char *cpus;                /* those it may use; empty for any */

    /* Told of each stall at once, so that it counts even if the round is killed. */
    void (*on_stall)(uint64_t compactions, double seconds);

    enum skip skip; /* set when the round must stop */
    char detail[REASON_SIZE];
    double stalled; /* seconds so far */

    struct root *root;
    struct strain strain, before_faults;
    double faults_started, next_check;
    struct {
        double started, wall, cpu, waited;
        long switches, switches_at_start;
    } sharing;
};

/* Chooses idle CPUs, and cuts *buffer_size to what may be taken for each of `backings`.
 * Returns false, with guard->skip set, if there is to be no round. */
bool guard_admit(struct guard *guard, struct root *root, struct placement *placement,
                 size_t backings, size_t *buffer_size);

/* Cheap enough to call between slices. Returns false once the round must stop. */
bool guard_allows(struct guard *guard);

/* Forgets who has shared the CPU so far: for a round whose own child has just run on it. */
void guard_excuse_sharing(struct guard *guard);

/* The share of the CPU budget that is spent. */
double guard_spent(const struct guard *guard);

/* Around a request for huge pages. The second returns false when the stall budget is spent. */
void guard_before_faults(struct guard *guard);
bool guard_after_faults(struct guard *guard);

void guard_stop(struct guard *guard, enum skip skip, const char *format, ...) PRINTF(3, 4);
