/* THPs hold memory that was never used. That is measured: as zeroes in a service's THPs, and as the
 * pages that collapses add to it. Counters cannot tell a sparse heap from a dense one, so where
 * nothing was measured, tight memory gives only a suspicion. */
#include "daemon/findings/remedy.h"

#define LEAST_OF_LIMIT 0.1       /* fewer THPs than this cannot be why memory is short */
#define LONGEST_TARGET 64        /* in a command; without one, it lists the largest services */
#define LEAST_WASTE (16.0 * MIB) /* a few THPs are the edges of any heap */
#define LEAST_GROWTH 0.05        /* of a service; less is within a heap's ordinary swings */
#define HURTING_PRESSURE 0.05    /* from here on, waiting for memory shows in latencies */

/* The host's or a cgroup's. */
struct bloat_figures {
    double anon, huge, limit, left;
};

static struct bloat_figures figures_of(const struct facts *facts, const struct cgroup *cgroup)
{
    double cache = cgroup->active_file + cgroup->inactive_file + or_zero(cgroup->reclaimable_slab);

    return (struct bloat_figures){ cgroup->anon, facts_cgroup_thp_bytes(facts, cgroup),
                                   cgroup->limit, cgroup->limit - cgroup->usage + cache };
}

static void add_figures(struct finding *finding, const struct bloat_figures *use)
{
    evidence(finding, "thp_anon_bytes", use->huge);
    evidence(finding, "anon_bytes", use->anon);
    evidence(finding, "limit_bytes", use->limit);
    evidence(finding, "left_bytes", use->left < 0 ? 0 : use->left);
}

/* The cgroup at or above that path with least room left, or NULL if none has a limit. */
static const struct cgroup *tightest(const struct facts *facts, const char *path)
{
    const struct cgroup *found = NULL;

    FOR_EACH_CGROUP (cgroup, &facts->cgroups)
        if (cgroup_contains(cgroup->path, path) && !isnan(cgroup->limit) &&
            (!found || figures_of(facts, cgroup).left < figures_of(facts, found).left))
            found = cgroup;
    return found;
}

static bool is_hurt(const struct rule_input *input, const struct cgroup *cgroup)
{
    struct cgroup_change change = recent_change(input, cgroup, input->settings->sustained);

    return input->window &&
           (change.increase[CGROUP_OOMS] > 0 || change.increase[CGROUP_KILLS] > 0 ||
            change.increase[CGROUP_PRESSURE] / change.seconds >= HURTING_PRESSURE);
}

static void advise_no_filling(const struct rule_input *input, struct finding *finding)
{
    double ptes_none = input->facts->khugepaged.max_ptes_none;

    evidence(finding, "max_ptes_none", ptes_none);
    advise_khugepaged(input->facts, &finding->steps,
                      "Stop khugepaged from filling holes:", "max_ptes_none", 0, ptes_none);
}

static void advise_fewer_thps(const struct rule_input *input, struct finding *finding)
{
    if (streq(facts_mode_in_use(input->facts).mode, "never"))
        advise(&finding->steps,
               "THP is off already. Restart the service, so that it gives up its THPs.", NULL,
               NULL);
    advise_opt_out(input, finding);
    advise_less_thp(input->facts, &finding->steps);
}

/* A small service counts on a large host too, if the bytes are much of its limit. */
static double least_noticed(const struct rule_input *input, double limit)
{
    const double on_this_host = fmin(noticed_size(input, LEAST_WASTE), LEAST_OF_LIMIT * limit);

    return fmin(fmax(LEAST_WASTE, on_this_host), scaled_size(input, input->settings->bloat_growth));
}

static bool is_worth_a_finding(const struct rule_input *input, const struct finding *finding,
                               const struct service *service, double bytes, double limit)
{
    return reaches(finding, "bytes wasted", bytes, least_noticed(input, limit)) &&
           reaches(finding, "their share of the service", bytes / service_bytes(service),
                   input->settings->bloat_share);
}

/* A program that asks for THPs has chosen to pay for them, so that is a warning only once memory
 * runs out. */
static bool waste_does_harm(const struct rule_input *input, const struct finding *finding,
                            const struct service *service, const struct cgroup *limited)
{
    const double waste = service->waste.bytes, unasked = waste - service->waste.asked;
    const bool is_large = reaches(finding, "bytes wasted unasked", unasked,
                                  scaled_size(input, input->settings->bloat_growth));
    const bool fills_limit = limited && unasked >= LEAST_OF_LIMIT * limited->limit;
    const bool starves_host =
        memory_is_short(input, finding) && waste >= facts_available_memory(input->facts) / 2;
    const bool starves_service = limited && is_hurt(input, limited);

    return is_large || fills_limit || starves_host || starves_service;
}

static void describe_waste(const struct rule_input *input, struct finding *finding,
                           const struct service *service, const struct cgroup *limited)
{
    const struct service_scan *scan = &input->facts->services;
    const struct advised_service advised = service_in_scan(scan, service);
    const uint64_t size = service->waste_in_smaller > service->waste.bytes / 2
                              ? service_smaller_size(service, &scan->paging)
                              : scan->paging.thp_size;

    finding_set(finding,
                waste_does_harm(input, finding, service, limited) ? SEVERITY_WARNING
                                                                  : SEVERITY_INFO,
                "%s wastes %s of its %s: those are zeroes in THPs of %s%s, of which it uses only a "
                "part",
                service->name, show_bytes(service->waste.bytes).text,
                show_bytes(service_bytes(service)).text, show_bytes((double)size).text,
                service->waste_in_split > service->waste.bytes / 2 ? " that have been split since"
                : service->waste.asked > service->waste.bytes / 2  ? " that it asks for"
                                                                   : "");
    advise_against_waste(&finding->steps, &advised);
}

static void judge_service(const struct rule_input *input, const struct service *service)
{
    const struct cgroup *limited = tightest(input->facts, service->cgroup);
    const struct bloat_figures use = { service->anon, service->huge + or_zero(service->smaller),
                                       limited ? limited->limit : NAN,
                                       limited ? figures_of(input->facts, limited).left : NAN };
    const double most = service->waste.bytes + service->waste.in_doubt;
    struct finding *finding = finding_about_service(input, service);

    if (!finding)
        return;
    if (is_worth_a_finding(input, finding, service, service->waste.bytes, use.limit)) {
        describe_waste(input, finding, service, limited);
    } else if (service_may_waste_memory(service) &&
               is_worth_a_finding(input, finding, service, most, use.limit)) {
        finding_set(finding, SEVERITY_INFO,
                    "%s of the %s of %s are zeroes in THPs. It has most likely touched them in "
                    "advance, and then it would take as much memory on base pages",
                    show_bytes(most).text, show_bytes(service_bytes(service)).text, service->name);
        advise_settling_doubt(&finding->steps, service);
    } else {
        return;
    }
    finding->extent = service->waste.bytes + 1;
    name_victim(finding, service->comm, service->cgroup);
    evidence(finding, "waste_bytes", service->waste.bytes);
    evidence(finding, "waste_upper_bytes", most);
    evidence(finding, "zero_lower_bytes", service->zero.lower + service->waste_in_smaller);
    evidence(finding, "zero_upper_bytes", service->zero.upper + service->waste_in_smaller);
    add_figures(finding, &use);
}

/* The bytes that collapses added: as traced, or else the growth that its own faults cannot explain.
 */
static double added_by_collapses(const struct rule_input *input, const struct cgroup *cgroup,
                                 const struct delta *sum, double *seconds)
{
    const struct facts *facts = input->facts;
    struct cgroup_change change = recent_change(input, cgroup, 2 * input->settings->sustained);
    double growth = change.increase[CGROUP_ANON], traced = 0;
    double huge_faults = or_zero(change.increase[CGROUP_THP_FAULTS]) * facts_thp_size(facts);
    double faulted = change.increase[CGROUP_FAULTS] * facts_page_size(facts) + huge_faults;
    double collapses = isnan(change.increase[CGROUP_COLLAPSES])
                           ? fmin(sum->increase[COLLAPSES],
                                  change.increase[CGROUP_THP_ANON] / facts_thp_size(facts))
                           : change.increase[CGROUP_COLLAPSES];

    *seconds = change.seconds;
    if (change.had_trial)
        return NAN;
    for (size_t i = 0; i < sum->task_count; i++)
        if (cgroup_contains(cgroup->path, sum->task[i].cgroup))
            traced += sum->task[i].increase[TASK_ADDED_PAGES] * facts_page_size(facts);
    *seconds = traced > 0 ? sum->seconds : change.seconds;
    /* What short-lived processes were given is gone with them. */
    if (traced > 0)
        return fmin(traced, isnan(growth) ? cgroup->thp_anon
                                          : fmax(growth, 0) * sum->seconds /
                                                fmin(change.seconds, sum->seconds));
    return isnan(growth - faulted)
               ? NAN
               : fmin(growth - faulted, or_zero(collapses) * facts_thp_size(facts));
}

static bool judge_growth(const struct rule_input *input, struct finding *finding, const char *who,
                         double added, double seconds, const struct bloat_figures *use)
{
    double large = scaled_size(input, input->settings->bloat_growth);

    if (!reaches(finding, "bytes added by collapses", added, least_noticed(input, use->limit)) ||
        !reaches(finding, "their share of anonymous memory", added / use->anon,
                 added >= large ? LEAST_GROWTH / 5 : LEAST_GROWTH))
        return false;
    finding_set(finding,
                (added >= large && added >= 2 * LEAST_GROWTH * use->anon) || added > use->left
                    ? SEVERITY_WARNING
                    : SEVERITY_INFO,
                "Collapses into THPs grew %s by %s %s, by filling holes with zeroes", who,
                show_bytes(added).text, during(input, &(struct delta){ seconds }).text);
    finding->extent = added;
    evidence(finding, "growth_bytes", added);
    add_figures(finding, use);
    return true;
}

/* What collapses added is still there, as zeroes in THPs. Those that are known to hold data are
 * not. */
static double most_zeroes(const struct facts *facts, const struct cgroup *cgroup)
{
    double bytes = cgroup->thp_anon;

    for (size_t i = 0; i < facts->services.count; i++) {
        const struct service *service = &facts->services.service[i];

        if (cgroup_contains(cgroup->path, service->cgroup))
            bytes -= or_zero(service->huge - service->zero.upper);
    }
    return bytes;
}

static void judge_cgroup_growth(const struct rule_input *input, const struct cgroup *cgroup,
                                const struct delta *sum)
{
    struct finding *finding = finding_in_progress(input, cgroup->path);
    struct bloat_figures use = figures_of(input->facts, cgroup);
    double seconds, added = added_by_collapses(input, cgroup, sum, &seconds);
    struct finding measured;

    if (added > most_zeroes(input->facts, cgroup))
        added = most_zeroes(input->facts, cgroup);
    if (finding->severity) { /* the zeroes are known; the collapses tell where they come from */
        measured = (struct finding){ finding->id, finding->subject, .held = finding->held };
        if (!judge_growth(input, &measured, cgroup_title(cgroup->path).text, added, seconds, &use))
            return;
        finding_append(finding, measured.summary);
        finding->severity = MAX(finding->severity, measured.severity);
        finding_clear(&measured);
        steps_free(&finding->steps);
        evidence(finding, "growth_bytes", added);
    } else if (judge_growth(input, finding, cgroup_title(cgroup->path).text, added, seconds,
                            &use)) {
        name_victim(finding, NULL, cgroup->path);
    } else {
        return;
    }
    advise_no_filling(input, finding);
    advise_fewer_thps(input, finding);
}

static double khugepaged_collapses(const struct delta *sum)
{
    return fmin(sum->increase[COLLAPSES], sum->increase[BACKGROUND_COLLAPSES]);
}

/* Where no cgroup tells, the host's faults must be too few to explain its growth. */
static void judge_host_growth(const struct rule_input *input, struct finding *finding,
                              const struct delta *sum, const struct bloat_figures *use)
{
    const struct task_delta *target = top_task(sum->task, sum->task_count, TASK_COLLAPSES);
    double thp_size = facts_thp_size(input->facts), growth = sum->increase[ANON_GROWTH];
    double collapsed = khugepaged_collapses(sum) * thp_size;
    double faulted = sum->increase[PAGE_FAULTS] * facts_page_size(input->facts) +
                     sum->increase[THP_FAULTS] * thp_size;
    double traced = target ? target->increase[TASK_ADDED_PAGES] * facts_page_size(input->facts) : 0;
    double added = collapsed >= growth / 2 && faulted < growth / 2 ? growth : fmin(traced, growth);

    /* What was split again has added nothing, and what a trial collapses will be. */
    if (added > fmin(sum->increase[THP_GROWTH], collapsed))
        added = fmin(sum->increase[THP_GROWTH], collapsed);
    if (!(added >= scaled_size(input, input->settings->bloat_growth) * (finding->held ? 0.8 : 1)) ||
        !judge_growth(input, finding, "anonymous memory", added, sum->seconds, use))
        return;
    if (traced < added / 2)
        finding->severity = SEVERITY_INFO;
    evidence(finding, "collapsed_bytes", collapsed);
    if (target)
        name_victim(finding, target->comm, target->cgroup);
    advise_no_filling(input, finding);
    advise_fewer_thps(input, finding);
}

/* The THPs of the services within that cgroup whose zeroes were counted. */
static double measured_bytes(const struct facts *facts, const char *path)
{
    double bytes = 0;

    for (size_t i = 0; i < facts->services.count; i++) {
        const struct service *service = &facts->services.service[i];

        if (cgroup_contains(path, service->cgroup) && !isnan(service->waste.bytes))
            bytes += facts_small_thp_bytes(facts) > 0 ? service->anon : service->huge;
    }
    return bytes;
}

static bool is_suspect(const struct rule_input *input, const struct finding *finding,
                       const struct bloat_figures *use, const char *path)
{
    return !finding->severity &&
           reaches(finding, "THPs' share of anonymous memory", use->huge / use->anon,
                   input->settings->bloat_share) &&
           reaches(finding, "THPs' share of the limit", use->huge / use->limit, LEAST_OF_LIMIT) &&
           is_below(finding, "share that was measured",
                    measured_bytes(input->facts, path) / use->huge, 0.5);
}

static void describe_suspicion(const struct rule_input *input, struct finding *finding,
                               const struct bloat_figures *use)
{
    CLEANUP(text_free) struct text command = { 0 };

    finding->extent = use->huge;
    add_figures(finding, use);
    text_put(&command, "thpmon services");
    if (finding->cgroup && strlen(cgroup_title(finding->cgroup).text) <= LONGEST_TARGET) {
        text_put(&command, " ");
        text_shell_word(&command, cgroup_title(finding->cgroup).text);
    }
    advise(&finding->steps,
           "A dense heap looks the same. As root on that host, this measures the waste:",
           command.data, NULL);
    advise_fewer_thps(input, finding);
}

static void judge_tight_cgroup(const struct rule_input *input, const struct cgroup *cgroup)
{
    struct finding *finding = finding_in_progress(input, cgroup->path);
    struct bloat_figures use = figures_of(input->facts, cgroup);

    if (!is_suspect(input, finding, &use, cgroup->path) ||
        !is_below(finding, "share of the limit left", use.left / use.limit,
                  input->settings->memory_short))
        return;
    finding_set(finding, is_hurt(input, cgroup) ? SEVERITY_WARNING : SEVERITY_INFO,
                "Possible bloat: %s holds %s in THPs and has %s of its %s limit left",
                cgroup_title(cgroup->path).text, show_bytes(use.huge).text,
                show_percent(fmax(0, use.left / use.limit)).text, show_bytes(use.limit).text);
    name_victim(finding, NULL, cgroup->path);
    describe_suspicion(input, finding, &use);
}

static void judge_tight_host(const struct rule_input *input, struct finding *host,
                             const struct bloat_figures *use)
{
    double pressure = input->recent.increase[SOME_PRESSURE] / input->recent.seconds;

    if (!is_suspect(input, host, use, "/") || !memory_is_short(input, host))
        return;
    finding_set(host, pressure >= HURTING_PRESSURE ? SEVERITY_WARNING : SEVERITY_INFO,
                "Possible bloat: THPs hold %s and only %s of RAM is available",
                show_bytes(use->huge).text, show_percent(use->left / use->limit).text);
    name_victim(host, NULL, MAIN_HOLDER(input->facts, thp_anon, use->huge));
    describe_suspicion(input, host, use);
}

void judge_thp_bloat(const struct rule_input *input, struct finding *host)
{
    const struct facts *facts = input->facts;
    const struct bloat_figures use = { facts->memory.anon,
                                       facts->memory.thp_anon + facts_small_thp_bytes(facts),
                                       facts->memory.total, facts_available_memory(facts) };
    CLEANUP(delta_free) struct delta sum = { 0 };

    if (input->window)
        sum = window_sum(input->window, 2 * input->settings->sustained);
    for (size_t i = 0; i < facts->services.count; i++)
        if (!facts->services.service[i].is_under_trial)
            judge_service(input, &facts->services.service[i]);
    FOR_EACH_CGROUP (cgroup, &facts->cgroups) {
        if (input->window && cgroup->is_service && !streq(cgroup->path, "/"))
            judge_cgroup_growth(input, cgroup, &sum);
        if (!isnan(cgroup->limit) && !cgroup->is_under_trial)
            judge_tight_cgroup(input, cgroup);
    }
    drop_enclosing_findings(input);
    if (isnan(use.anon + use.huge + use.limit + use.left))
        return cannot_judge(input, "no THP figures in /proc/meminfo");
    judge_tight_host(input, host, &use);
    if (input->window && !count_findings(input))
        judge_host_growth(input, host, &sum, &use);
}
