/* Each service's decision, and the conflicts between them. */
#include "daemon/advice/plan/plan.h"

#include "daemon/advice/reach.h"
#include "probes/services/holes.h"

const char *const plan_decision_names[] = {
    [DECISION_HUGE] = "huge",
    [DECISION_BASE] = "base",
    [DECISION_KEEP] = "keep",
    [DECISION_UNMEASURED] = "unmeasured",
    [DECISION_IMPOSSIBLE] = "impossible",
};

static void add_reason(struct planned_service *planned, const char *format, ...) PRINTF(2, 3);
static void add_reason(struct planned_service *planned, const char *format, ...)
{
    char sentence[4 * REASON_SIZE];

    FORMAT_ARGUMENTS(sentence, sizeof sentence, format);
    text_put(&planned->reason, planned->reason.length && *sentence ? " " : "");
    text_clean(&planned->reason, sentence);
}

static void state_evidence(struct planned_service *planned)
{
    const struct service *service = planned->advised.service;
    const struct measured_gain *gain = &planned->gain;

    if (planned->wish != WISH_NONE)
        add_reason(planned, "You asked for %s pages.",
                   planned->wish == WISH_HUGE ? "huge" : "base");
    if (gain->path && isnan(gain->speedup.lower))
        add_reason(planned, "The %s in %s gave no verdict.", gain->command, gain->path);
    else if (gain->path)
        add_reason(planned, "By the %s in %s, it is %s on huge pages%s.", gain->command, gain->path,
                   speedup_in_words(gain->speedup).text,
                   gain->has_a_loss ? ", but another of its figures is worse" : "");
    if (service_wastes_memory(service))
        add_reason(planned, "THPs make it waste %s of its %s.",
                   show_bytes(service->waste.bytes).text, show_bytes(service_bytes(service)).text);
}

static void leave_unmeasured(struct planned_service *planned)
{
    const struct service *service = planned->advised.service;
    const struct service_change change = change_for_huge_pages(service, planned->advised.paging);

    planned->decision = DECISION_KEEP;
    if (change.status == CHANGE_NEEDLESS) {
        add_reason(planned, "%s", change.reason);
        return;
    }
    planned->decision = DECISION_UNMEASURED;
    if (planned->gain.path)
        add_reason(planned,
                   "That settles nothing, so it is left alone. Run the same %s again with a "
                   "larger --budget.",
                   planned->gain.command);
    else
        add_reason(planned, "Its gain has not been measured, so it is left alone.");
    if (change.status != CHANGE_POSSIBLE)
        add_reason(planned, "%s",
                   change.status == CHANGE_UNKNOWN ? service->missing : change.reason);
    else if (!planned->gain.path)
        advise_measuring(
            &planned->by_hand, service,
            "Measure it, and pass the saved result to thpmon plan --results:", "result.json");
}

/* Sets the wish, or else the decision. */
static void weigh_evidence(struct planned_service *planned)
{
    const enum verdict verdict = stats_verdict(planned->gain.speedup);
    const bool wastes = service_wastes_memory(planned->advised.service);

    planned->decision = DECISION_KEEP;
    if (verdict == FASTER && (wastes || planned->gain.has_a_loss))
        add_reason(planned, "Only you can weigh the one against the other, so it is left alone.");
    else if (verdict == FASTER)
        planned->wish = WISH_HUGE;
    else if (verdict == SLOWER || wastes)
        planned->wish = WISH_BASE;
    else if (verdict == SAME)
        add_reason(planned, "That is not worth a change.");
    else
        leave_unmeasured(planned);
}

static void give_up(struct planned_service *planned)
{
    planned->decision = DECISION_IMPOSSIBLE;
    planned->change = (struct service_change){ CHANGE_IMPOSSIBLE };
}

static void take_change(struct planned_service *planned, const struct service_change *change)
{
    planned->change = *change;
    add_reason(planned, "%s", change->reason);
    if (change->status == CHANGE_UNKNOWN)
        add_reason(planned, "Too little of it could be read. %s",
                   planned->advised.service->missing);
    if (change->status == CHANGE_NEEDLESS)
        planned->decision = DECISION_KEEP;
    else if (change->status == CHANGE_POSSIBLE)
        planned->decision = planned->wish == WISH_HUGE ? DECISION_HUGE : DECISION_BASE;
    else
        give_up(planned);
    if (planned->decision == DECISION_IMPOSSIBLE && *change->by_hand)
        advise(&planned->by_hand, change->by_hand,
               *change->by_hand_command ? change->by_hand_command : NULL, NULL);
}

static struct host_setting *find_setting(const struct host_plan *plan, const char *file)
{
    for (size_t i = 0; i < plan->setting_count; i++)
        if (streq(plan->setting[i].file, file))
            return &plan->setting[i];
    return NULL;
}

static bool is_raised(const struct host_setting *setting)
{
    return thp_grants_more(setting->to, setting->from);
}

/* Whether the setting would undo what is wanted for that service, with no switch to make up for it.
 */
static bool works_against(const struct host_setting *setting, const struct planned_service *planned)
{
    const struct service *service = planned->advised.service;
    char effect[REASON_SIZE];

    if (!is_raised(setting))
        return planned->wish == WISH_HUGE && setting_reaches(setting, service, effect);
    if (planned->wish != WISH_BASE || setting->governs == GOVERNS_NO_MEMORY ||
        (service_runtime(service)->allow_thp.line && setting->governs != GOVERNS_SHARED))
        return false;
    if (setting->governs == GOVERNS_SHARED)
        return setting_reaches(setting, service, effect);
    return change_for_base_pages(service, planned->advised.paging, true).status != CHANGE_POSSIBLE;
}

/* Returns false, and says why, if one of its settings conflicts with another service. */
static bool has_no_conflict(const struct host_plan *plan, struct planned_service *planned)
{
    for (size_t i = 0; i < planned->change.setting_count; i++) {
        const struct host_setting *setting = &planned->change.setting[i];
        const struct host_setting *taken = find_setting(plan, setting->file);

        if (taken && is_raised(taken) != is_raised(setting)) {
            add_reason(planned, "Conflict: it needs %s to be %s, and another service needs %s.",
                       setting->file, setting->to, taken->to);
            return false;
        }
        FOR_EACH_PLANNED (other, plan) {
            if (other == planned || !works_against(setting, other))
                continue;
            add_reason(planned, "Conflict: it needs %s to be %s, which would %s %s.", setting->file,
                       setting->to, is_raised(setting) ? "give THPs to" : "take the THPs of",
                       other->advised.service->name);
            return false;
        }
    }
    return true;
}

/* Of two values in the same direction, the one that goes further serves both services. */
static void add_settings(struct host_plan *plan, const struct service_change *change)
{
    for (size_t i = 0; i < change->setting_count; i++) {
        const struct host_setting *setting = &change->setting[i];
        struct host_setting *taken = find_setting(plan, setting->file);

        if (!taken)
            *APPEND(plan->setting, plan->setting_count) = *setting;
        else if (is_raised(setting) ? thp_grants_more(setting->to, taken->to)
                                    : thp_grants_more(taken->to, setting->to))
            *taken = *setting;
    }
}

/* `pages` is the sum of the services so far. */
static bool has_pool_room(struct host_plan *plan, struct planned_service *planned, double pages)
{
    const struct host_paging *paging = &plan->scan->paging;
    const struct service *service = planned->advised.service;
    const double own = planned->change.pool_pages, bytes = own * paging->pool.page_size;
    const double freed = plan->pool_freed + service_bytes_for_pool(service, paging);

    if (own <= 0)
        return true;
    if (service->pool_limit < bytes && cgroup_owner(service->cgroup).kind != OWNER_POD) {
        add_reason(planned,
                   "It would need %s of hugetlb pages, and its cgroup allows %s: the first page "
                   "beyond that would kill it. Raise that limit first.",
                   show_bytes(bytes).text, show_bytes(service->pool_limit).text);
        return false;
    }
    if (pool_room(paging, pool_shortfall(paging, pages + own), freed) == NO_ROOM) {
        add_reason(
            planned,
            "It would need %s in the hugetlb pool, for all that it maps. The host has only %s "
            "available%s.",
            show_bytes(bytes).text, show_bytes(paging->available).text,
            pages > 0 ? ", and the pool for other services comes out of that" : "");
        return false;
    }
    plan->pool_freed = freed;
    return true;
}

static bool has_files(struct planned_service *planned)
{
    char error[REASON_SIZE];
    const bool has_them = plan_service_files(planned, planned->advised.paging, error);

    if (!has_them)
        add_reason(planned, "thpmon cannot change how it starts: %s.", error);
    return has_them;
}

static void admit(struct host_plan *plan, struct planned_service *planned, double *pool_pages)
{
    if (!is_changed(planned))
        return;
    if (!has_files(planned) || !has_no_conflict(plan, planned) ||
        !has_pool_room(plan, planned, *pool_pages)) {
        lasting_files_free(&planned->files);
        steps_free(&planned->by_hand);
        return give_up(planned);
    }
    add_settings(plan, &planned->change);
    *pool_pages += planned->change.pool_pages;
    plan->has_pool |= planned->change.pool_pages != 0;
}

/* A mode that the plan raises for one service also reaches those that were decided without it. */
static void adapt_to_setting(struct planned_service *planned, const struct host_setting *setting)
{
    const struct service *service = planned->advised.service;
    const struct runtime *runtime = service_runtime(service);
    const bool gives_to_all = setting->governs != GOVERNS_SHARED &&
                              setting->governs != GOVERNS_NO_MEMORY && streq(setting->to, "always");
    const bool opts_out_itself = runtime->allow_thp.line && setting->governs == GOVERNS_PRIVATE;

    if (!gives_to_all || planned->decision == DECISION_IMPOSSIBLE)
        return;
    if (planned->wish == WISH_HUGE && opts_out_itself && !planned->change.startup.own_setting) {
        planned->change.status = CHANGE_POSSIBLE;
        planned->change.startup.own_setting = &runtime->allow_thp;
        planned->decision = DECISION_HUGE;
        add_reason(planned, "Under the mode always, which this plan sets, it also needs \"%s\".",
                   runtime->allow_thp.line);
    } else if (planned->wish == WISH_BASE && !opts_out_itself &&
               startup_is_empty(&planned->change.startup) && !runtime->heap_is_shared) {
        planned->change = change_for_base_pages(service, planned->advised.paging, true);
        planned->decision = DECISION_BASE;
        add_reason(planned, "It must opt out, since this plan sets the mode always.");
    } else {
        return;
    }
    if (!has_files(planned))
        give_up(planned);
}

static double memory_change(struct root *root, const struct planned_service *planned)
{
    const struct service *service = planned->advised.service;
    const struct host_paging *paging = planned->advised.paging;
    const struct service_change *change = &planned->change;

    if (!is_changed(planned))
        return 0;
    if (change->pool_pages > 0)
        return change->pool_pages * paging->pool.page_size -
               service_bytes_for_pool(service, paging);
    if (change->pool_pages < 0)
        return change->pool_pages * paging->pool.page_size + service->hugetlb;
    if (planned->decision == DECISION_BASE)
        return 0 - service->waste.bytes;
    return service_holes(root, service, change->kind, paging, change->thp_size ?: paging->thp_size);
}

static void add_effect(struct host_plan *plan, const struct service *service, const char *cause,
                       const char *effect)
{
    struct affected_service *last =
        plan->affected_count ? &plan->affected[plan->affected_count - 1] : NULL;

    if (!last || last->service != service) {
        last = APPEND(plan->affected, plan->affected_count);
        *last = (struct affected_service){ service };
    }
    text_printf(&last->summary, "%s%s, it %s.", last->summary.length ? " " : "", cause, effect);
}

static void find_affected(struct host_plan *plan, const struct service *service)
{
    char cause[REASON_SIZE], effect[REASON_SIZE];

    FOR_EACH_PLANNED (planned, plan)
        if (is_changed(planned) && is_same_service(planned->advised.service, service))
            return;
    for (size_t i = 0; i < plan->setting_count; i++) {
        FORMAT(cause, "With %s at %s", plan->setting[i].file, plan->setting[i].to);
        if (setting_reaches(&plan->setting[i], service, effect))
            add_effect(plan, service, cause, effect);
    }
    if (plan->pool_to > plan->pool_from && pool_reaches(service, &plan->scan->paging, effect))
        add_effect(plan, service, "With the hugetlb pool", effect);
}

static void decide_alone(struct planned_service *planned, const struct host_paging *paging)
{
    struct service_change change;

    if (planned->wish == WISH_NONE)
        return;
    change = planned->wish == WISH_HUGE
                 ? change_for_huge_pages(planned->advised.service, paging)
                 : change_for_base_pages(planned->advised.service, paging, false);
    take_change(planned, &change);
    if (planned->decision == DECISION_HUGE && service_runtime(planned->advised.service)->cost)
        add_reason(planned, "%s", service_runtime(planned->advised.service)->cost);
}

/* What ends a waste goes first, so it wins a conflict. */
static void decide_together(struct host_plan *plan)
{
    static const enum plan_wish order[] = { WISH_BASE, WISH_HUGE };
    const struct host_paging *paging = &plan->scan->paging;
    struct host_paging with_pool = *paging;
    double pages = 0;

    /* Some switches are right only on a host without a pool. */
    FOR_EACH_PLANNED (planned, plan)
        if (planned->wish == WISH_HUGE)
            with_pool.pool.pages +=
                change_for_huge_pages(planned->advised.service, paging).pool_pages;
    FOR_EACH_PLANNED (planned, plan)
        decide_alone(planned, planned->wish == WISH_HUGE ? &with_pool : paging);
    for (size_t i = 0; i < LENGTH(order); i++)
        FOR_EACH_PLANNED (planned, plan)
            if (planned->wish == order[i])
                admit(plan, planned, &pages);
    for (size_t i = 0; i < plan->setting_count; i++)
        FOR_EACH_PLANNED (planned, plan)
            adapt_to_setting(planned, &plan->setting[i]);
    plan->pool_from = pool_persistent_pages(&paging->pool);
    plan->pool_to = plan->pool_from + (pages > 0 ? pool_shortfall(paging, pages) : pages);
    plan->pool_room = pool_room(paging, plan->pool_to - plan->pool_from, plan->pool_freed);
}

struct host_plan host_plan_make(struct root *root, const struct service_scan *scan,
                                const enum plan_wish *wishes,
                                const struct measurements *measurements,
                                const struct service_scan *others)
{
    struct host_plan plan = { scan, others,
                              check_alloc(calloc(scan->count + 1, sizeof *plan.service)),
                              scan->count };

    for (size_t i = 0; i < scan->count; i++) {
        struct planned_service *planned = &plan.service[i];

        planned->advised = service_in_scan(scan, &scan->service[i]);
        planned->wish = wishes[i];
        planned->gain = measured_gain_of(measurements, scan, &scan->service[i]);
        state_evidence(planned);
        if (planned->wish == WISH_NONE)
            weigh_evidence(planned);
    }
    decide_together(&plan);
    FOR_EACH_PLANNED (planned, &plan)
        planned->memory_change = memory_change(root, planned);
    for (size_t i = 0; i < others->count; i++)
        find_affected(&plan, &others->service[i]);
    return plan;
}

void host_plan_free(struct host_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        text_free(&plan->service[i].reason);
        lasting_files_free(&plan->service[i].files);
        steps_free(&plan->service[i].by_hand);
    }
    for (size_t i = 0; i < plan->affected_count; i++)
        text_free(&plan->affected[i].summary);
    free(plan->service);
    free(plan->setting);
    free(plan->affected);
}
