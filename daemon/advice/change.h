/* What must change for one service to get huge pages, or to do without them. It is data, from which
 * come both a service's steps and the plan for a host. */
#pragma once

#include "probes/services/service.h"

/* Less than this on base pages or wasted, or a smaller share of the service, is not worth a
 * restart.
 */
#define LEAST_WORTH_A_CHANGE (8.0 * MIB)
#define LEAST_LACKING_SHARE 0.2
#define LEAST_WASTED_SHARE 0.25

/* A setting of the whole host. */
struct host_setting {
    char file[160], from[MODE_SIZE], to[MODE_SIZE];
    enum {
        GOVERNS_NO_MEMORY, /* but how THPs are made */
        GOVERNS_PRIVATE,
        GOVERNS_SMALLER, /* private memory, in THPs of a smaller size */
        GOVERNS_SHARED
    } governs;
    const char *purpose; /* starts a step: "Let programs that ask have THPs" */
};

/* What it must be started with. */
struct startup_change {
    bool is_opt_out;
    struct variable variable[MAX_VARIABLES];
    const struct own_setting *own_setting; /* or NULL */
    bool disables_thp;                     /* through thpmon nothp */
};

struct service_change {
    enum change_status {
        CHANGE_UNKNOWN,   /* too little of the service could be read */
        CHANGE_NEEDLESS,  /* it is as wanted, or as near as its switch can bring it */
        CHANGE_POSSIBLE,  /* by what follows below */
        CHANGE_NO_EFFECT, /* its switch is set, and does nothing */
        CHANGE_IMPOSSIBLE
    } status;
    char title[40];               /* a few words, for a table */
    char reason[3 * REASON_SIZE]; /* sentences: why nothing changes, or what is in the way */

    enum memory_kind kind; /* that it is about */
    uint64_t thp_size;     /* that it gives, if that is not the largest; or 0 */
    struct host_setting setting[4];
    size_t setting_count;
    struct startup_change startup;
    double pool_pages;   /* of the default pool, that it takes or gives up */
    const char *remount; /* huge= for its tmpfs, or NULL */

    /* What thpmon can only tell the operator to do, with a command if there is one. */
    char by_hand[2 * REASON_SIZE], by_hand_command[REASON_SIZE];
    const char *by_hand_undo;
};

struct service_change change_for_huge_pages(const struct service *service,
                                            const struct host_paging *paging);

/* With `in_advance`, also for a service that has none yet, and would get them from the host. */
struct service_change change_for_base_pages(const struct service *service,
                                            const struct host_paging *paging, bool in_advance);

/* Its part for a program of which only the runtime and the cgroup are known. It is empty for one
 * that cannot be denied THPs from outside. */
struct startup_change startup_to_opt_out(const struct runtime_match *runtime, const char *cgroup);

#define NO_OPT_OUT_FROM_OUTSIDE                                                                    \
    "A container cannot be denied THPs from outside. Look for a huge page setting of the "         \
    "program's own, or have its entry point call prctl(PR_SET_THP_DISABLE)."

/* The host's mode that would take its private THPs too. False if no mode but never reaches them. */
bool lower_mode_for(const struct service *service, const struct host_paging *paging,
                    struct host_setting *setting);

/* The THP size that holds most of it. */
uint64_t service_main_thp_size(const struct service *service, const struct host_paging *paging);

static inline bool startup_is_empty(const struct startup_change *startup)
{
    return !startup->variable->name && !startup->own_setting && !startup->disables_thp;
}

/* The sum over its heap and its anonymous mappings. */
struct memory_use service_private_use(const struct service *service);

/* Whether most of its THPs are in mappings that ask, so that it keeps them under the mode madvise.
 */
bool service_asks_for_thps(const struct service *service);

bool service_wastes_memory(const struct service *service);

/* Whether so much of it is zeroes in doubt that it would waste memory if they were waste. */
bool service_may_waste_memory(const struct service *service);

/* What KVM maps with base pages though the host's are huge, if that is most of the guest; or 0. */
double guest_excess_small_bytes(const struct service *service);

/* The pages of the default pool that it would take. */
double service_pool_pages(const struct service *service, const struct host_paging *paging);

/* For the two files that make changes. */
void change_conclude(struct service_change *change, enum change_status status, const char *title,
                     const char *format, ...) PRINTF(4, 5);

/* Adds nothing if the mode is unknown or is the wanted one. */
void change_set_mode(struct service_change *change, const struct thp_mode *mode, const char *wanted,
                     int governs, const char *purpose);
