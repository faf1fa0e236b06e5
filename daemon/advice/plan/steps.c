/* A plan as steps for a root shell. */
#include "daemon/advice/plan/plan.h"

static void add_named_steps(struct steps *steps, const struct steps *own, const char *name)
{
    FOR_EACH_STEP (step, own) {
        CLEANUP(text_free) struct text action = { 0 };
        struct step named = *step;

        text_printf(&action, "%s: %s", name, step->action);
        named.action = action.data;
        *APPEND(steps->step, steps->count) = step_copy(&named);
    }
}

static void add_own_steps(struct steps *steps, const struct planned_service *planned)
{
    CLEANUP(steps_free) struct steps own = { 0 };

    advise_own_part(&own, &planned->advised, &planned->change);
    add_named_steps(steps, &own, planned->advised.service->name);
}

/* Returns false if there is none. */
static bool put_names(struct text *text, const struct host_plan *plan, bool only_pool_users)
{
    size_t count = 0;

    FOR_EACH_PLANNED (planned, plan)
        if (is_changed(planned) && (!only_pool_users || planned->change.pool_pages > 0))
            text_printf(text, "%s%s", count++ ? ", " : "", planned->advised.service->name);
    return count;
}

static void add_pool_steps(struct steps *steps, const struct host_plan *plan)
{
    const struct host_paging *paging = &plan->scan->paging;
    CLEANUP(text_free) struct text users = { 0 }, action = { 0 };

    if (!put_names(&users, plan, true))
        return;
    if (plan->pool_room == ROOM_ONCE_STOPPED)
        advise_in_words(steps,
                        "Stop %s. The host has no room for both the pool and the memory that is to "
                        "go into it.",
                        users.data);
    text_printf(&action,
                "Add %.0f pages of %s to the hugetlb pool, for %s. This lasts until the next boot, "
                "and fails if the kernel gives fewer:",
                plan->pool_to - plan->pool_from, show_bytes(paging->pool.page_size).text,
                users.data);
    if (plan->pool_to > plan->pool_from)
        advise_adding_pages(steps, action.data, paging, plan->pool_to - plan->pool_from);
    FOR_EACH_PLANNED (planned, plan) {
        CLEANUP(steps_free) struct steps own = { 0 };
        const struct service *service = planned->advised.service;

        if (planned->change.pool_pages > 0 && cgroup_owner(service->cgroup).kind == OWNER_POD)
            advise_pod_limit(&own, service, planned->change.pool_pages, paging);
        add_named_steps(steps, &own, service->name);
    }
}

void plan_steps(const struct host_plan *plan, struct steps *steps)
{
    CLEANUP(text_free) struct text names = { 0 };

    /* A service gets its switch before a setting can reach it. */
    FOR_EACH_PLANNED (planned, plan)
        if (is_changed(planned))
            add_own_steps(steps, planned);
    for (size_t i = 0; i < plan->setting_count; i++)
        advise_setting(steps, &plan->setting[i], "");
    add_pool_steps(steps, plan);
    if (put_names(&names, plan, false))
        advise_in_words(steps, "Restart each of these, when it suits you: %s.", names.data);
    if (plan->pool_to < plan->pool_from)
        advise_adding_pages(steps,
                            "Give back the pages that are no longer used:", &plan->scan->paging,
                            plan->pool_to - plan->pool_from);
    FOR_EACH_PLANNED (planned, plan)
        if (!is_changed(planned))
            add_named_steps(steps, &planned->by_hand, planned->advised.service->name);
}
