/* One plan for a host: each service's decision and change, resolved together so that every setting
 * has one value and the pool one size. */
#pragma once

#include "daemon/advice/plan/measurements.h"
#include "daemon/advice/pool_steps.h"
#include "daemon/advice/service_steps.h"

#define PLAN_SCHEMA 1

enum plan_wish {
    WISH_NONE, /* the evidence decides */
    WISH_HUGE,
    WISH_BASE
};

enum plan_decision {
    DECISION_HUGE,
    DECISION_BASE,
    DECISION_KEEP,
    DECISION_UNMEASURED,
    DECISION_IMPOSSIBLE
};
extern const char *const plan_decision_names[5];

struct planned_service {
    struct advised_service advised;
    enum plan_wish wish; /* as given, and then as decided */
    struct measured_gain gain;
    enum plan_decision decision;
    struct text reason;
    struct service_change change; /* for DECISION_HUGE and DECISION_BASE */
    double memory_change;         /* bytes; NAN if not known */

    struct lasting_files files; /* that start it differently */
    struct steps by_hand;       /* what no file of the plan does for it */
};

static inline bool is_changed(const struct planned_service *planned)
{
    return planned->decision == DECISION_HUGE || planned->decision == DECISION_BASE;
}

struct host_plan {
    const struct service_scan *scan, *others;
    struct planned_service *service; /* one for each of the scan */
    size_t count;

    struct host_setting *setting;
    size_t setting_count;

    /* The default pool. It is part of the plan if some service takes pages or gives them up. */
    bool has_pool;
    double pool_from, pool_to; /* pages */
    double pool_freed;         /* bytes that its new users hold on base pages now */
    enum pool_room pool_room;

    struct affected_service {
        const struct service *service;
        struct text summary;
    } * affected;
    size_t affected_count;
};

#define FOR_EACH_PLANNED(each, plan)                                                               \
    for (struct planned_service * (each) = (plan)->service;                                        \
         (each) < (plan)->service + (plan)->count; (each)++)

/* `scan` has the services to decide on, with their setups, and `wishes` one for each. `others` has
 * the host's largest services, for what a setting reaches. All must outlast the plan. */
struct host_plan host_plan_make(struct root *root, const struct service_scan *scan,
                                const enum plan_wish *wishes,
                                const struct measurements *measurements,
                                const struct service_scan *others);
void host_plan_free(struct host_plan *plan);

/* Fills in a changed service's files, and its steps by hand. Returns false, with the cause, if its
 * unit cannot be changed safely. */
bool plan_service_files(struct planned_service *planned, const struct host_paging *paging,
                        char error[REASON_SIZE]);

/* Where the patches for pods go in a plan's directory. apply.sh does not install them. */
#define PLAN_PATCHES "/etc/thpmon-patches"

/* The files that make a setting and the pool last across a boot. Free the first. */
char *plan_setting_path(const struct host_setting *setting);
#define PLAN_POOL_PATH "/etc/sysctl.d/zz-thpmon-hugepages.conf"
void plan_host_files(const struct host_plan *plan, struct lasting_files *files);

/* The system unit that apply.sh restarts for a service, or an empty name. */
struct cgroup_owner plan_unit_of(const struct planned_service *planned);

/* All of it as steps for a root shell, in a safe order. */
void plan_steps(const struct host_plan *plan, struct steps *steps);

/* `id` names the directory in which apply.sh keeps what it replaces. */
void plan_apply_script(struct text *script, const struct host_plan *plan, const char *id);
void plan_undo_script(struct text *script, const struct host_plan *plan, const char *id);

/* By what a plan knows a service again, on this host or another: "unit:db.service",
 * "workload:shop/cart/app", "program:redis-server" and so on. Never a PID or a container's ID. */
struct cgroup_title service_key(const char *cgroup, const char *comm);
