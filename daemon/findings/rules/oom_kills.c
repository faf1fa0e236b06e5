/* The OOM killer has struck: at which limit, and what part huge pages played. A kill in which they
 * played none is only a note. */
#include "daemon/findings/remedy.h"
#include "probes/process/round_name.h"

#define LEAST_PART 0.1 /* of the limit; fewer huge pages did not fill it */

/* What is known of the latest death among some. */
struct death {
    double kills, seconds;
    const char *comm, *cgroup;    /* of the victim, or NULL */
    char scope[CGROUP_PATH_SIZE]; /* the cgroup whose limit was hit, or empty */
    bool was_round, of_host, of_nodes;
    double limit;
    double huge;    /* in THPs within the scope, */
    bool huge_then; /* at that moment; otherwise the most that it can have had */
};

static const struct oom_report *latest_report(const struct facts *facts, const char *path,
                                              double kills)
{
    for (size_t i = facts->oom_log.count; i--;) {
        const struct oom_report *report = &facts->oom_log.report[i];

        if (report->later_kills + facts->vmstat.oom_kill - facts->oom_log.kills < kills &&
            cgroup_contains(path, report->cgroup))
            return report;
    }
    return NULL;
}

static void take_report(struct death *death, const struct oom_report *report,
                        const struct facts *facts)
{
    death->comm = report->comm;
    death->cgroup = report->cgroup;
    death->was_round = report->was_round;
    FORMAT(death->scope, "%.*s", (int)report->owner_length, report->cgroup);
    death->of_host = report->scope == OOM_OF_HOST;
    death->of_nodes = report->scope == OOM_OF_NODES;
    death->limit = death->of_host ? facts->memory.total : report->limit;
    if (!isnan(report->huge) && !(facts_small_thp_bytes(facts) > report->huge)) {
        death->huge = report->huge;
        death->huge_then = true;
    }
}

/* Without the kernel's log: a cgroup keeps the counts of those below it that are gone. */
static void take_counts(struct death *death, const struct rule_input *input,
                        const struct cgroup *cgroup, const struct cgroup_change *change)
{
    const struct facts *facts = input->facts;
    double given = (change->increase[CGROUP_THP_FAULTS] + change->increase[CGROUP_COLLAPSES]) *
                   facts_thp_size(facts);
    double had = fmax(change->most_huge.figure[CGROUP_THP_ANON], cgroup->thp_anon) +
                 or_zero(fmax(change->most_huge.figure[CGROUP_THP_SHMEM], cgroup->thp_shmem));

    /* v1 counts no THP faults, so the host's are the limit. */
    if (isnan(given))
        given = window_sum_host(input->window, change->seconds).increase[THP_FAULTS] *
                facts_thp_size(facts);
    FOR_EACH_CGROUP (above, &facts->cgroups) {
        if (!cgroup_contains(above->path, cgroup->path) ||
            strlen(above->path) < strlen(death->scope) || isnan(above->hard_limit) ||
            !(facts->cgroups.is_v1 ||
              recent_change(input, above, change->seconds).increase[CGROUP_OWN_OOMS] > 0))
            continue;
        FORMAT(death->scope, "%s", above->path);
        death->limit = above->hard_limit;
    }
    death->of_host = !*death->scope && change->increase[CGROUP_OOMS] == 0;
    if (death->of_host)
        death->limit = facts->memory.total;
    death->huge = fmin(death->limit, had + given / death->kills);
}

static void put_limit(struct text *text, const struct death *death)
{
    if (death->of_host || death->of_nodes)
        text_printf(text, ", when %s ran out of memory",
                    death->of_host ? "the host" : "the NUMA nodes that it is bound to");
    else if (*death->scope)
        text_printf(text, ", at the %s limit of %s", show_bytes(death->limit).text, death->scope);
    else
        text_put(text, ", at the limit of a cgroup below it that is gone");
}

/* A service that runs again shows whether it uses its THPs. */
static bool uses_its_thps(const struct rule_input *input, const struct finding *finding,
                          double huge)
{
    const struct service *service = finding_service(input->facts, finding);

    return service && service->huge >= huge / 2 && service->zero.upper < LEAST_PART * service->huge;
}

static void describe(const struct rule_input *input, struct finding *finding,
                     const struct death *death, const char *path)
{
    CLEANUP(text_free) struct text text = { 0 };
    double idle = death->of_host || death->of_nodes ? facts_pool_usage(input->facts).idle_bytes : 0;
    double least = isnan(death->limit) ? 8.0 * MIB : LEAST_PART * death->limit;
    bool by_pool = idle >= LEAST_PART * input->facts->memory.total, by_thps = false;

    name_victim(finding, death->comm,
                death->cgroup && cgroup_scan_find(&input->facts->cgroups, death->cgroup)
                    ? death->cgroup
                    : path);
    text_printf(&text, "The OOM killer ended %s process%s%s%s %s", show_number(death->kills).text,
                death->kills > 1 ? "es" : "", path ? " in " : "", path ?: "",
                during(input, &(struct delta){ death->seconds }).text);
    if (death->comm)
        text_printf(&text, ", %s%s", death->kills > 1 ? "the last " : "", death->comm);
    put_limit(&text, death);
    if (by_pool)
        text_printf(&text, ". %s of RAM lies idle in hugetlb pools", show_bytes(idle).text);
    if (isnan(death->huge)) {
        text_put(&text, ". What part huge pages played is not known");
    } else if (death->huge < least) {
        if (!by_pool)
            text_put(&text, ". Huge pages played no part");
    } else if (uses_its_thps(input, finding, death->huge)) {
        text_put(&text, ". Huge pages played no part: its THPs are full of data");
    } else {
        by_thps = true;
        text_printf(&text, death->huge_then ? ". THPs held %s then" : ". Each had up to %s in THPs",
                    show_bytes(death->huge).text);
        text_put(&text, ", which need not all have been in use");
    }
    finding_set(finding, by_thps || by_pool ? SEVERITY_WARNING : SEVERITY_INFO, "%s", text.data);
    finding->extent = death->kills;
    evidence(finding, "kills", death->kills);
    evidence(finding, "limit_bytes", death->limit);
    evidence(finding, "huge_bytes", by_thps || death->huge_then ? death->huge : NAN);
    if (by_pool)
        advise(&finding->steps,
               "Have a service use the pool, or shrink it: see the finding hugetlb_pool.", NULL,
               NULL);
    if (by_thps) {
        advise_opt_out(input, finding);
        advise_less_thp(input->facts, &finding->steps);
    }
    advise(&finding->steps,
           by_thps ? "If it dies without THPs too, it needs that memory: raise the limit."
                   : "Raise the limit, or make the program need less.",
           NULL, NULL);
}

/* The kills in a cgroup that none of those below it, which are judged themselves, accounts for. */
static double own_kills(const struct rule_input *input, const struct cgroup *cgroup, double seconds)
{
    double kills = recent_change(input, cgroup, seconds).increase[CGROUP_KILLS];
    size_t length = strlen(cgroup->path);

    FOR_EACH_CGROUP (below, &input->facts->cgroups)
        if (kills > 0 && below != cgroup && cgroup_contains(cgroup->path, below->path) &&
            !strchr(below->path + length + 1, '/'))
            kills -= or_zero(recent_change(input, below, seconds).increase[CGROUP_KILLS]);
    return kills;
}

static bool was_own_round(const struct rule_input *input, const struct death *death, double seconds)
{
    return death->comm ? death->was_round
                       : streq(death->scope, "/" DAEMON_SLICE "/" DAEMON_UNIT) &&
                             window_sum_host(input->window, seconds).round_seconds > 0;
}

void judge_oom_kills(const struct rule_input *input, struct finding *host)
{
    const struct facts *facts = input->facts;
    const double seconds = input->settings->sustained;
    const struct oom_report *report;
    struct delta sum;
    struct death death;
    double placed = 0;

    if (!input->window)
        return cannot_judge(input, "needs %s of watching", show_seconds(LEAST_WINDOW).text);
    sum = window_sum_host(input->window, seconds);
    if (isnan(sum.increase[OOM_KILLS]))
        return cannot_judge(input, "no oom_kill in /proc/vmstat");
    FOR_EACH_CGROUP (cgroup, &facts->cgroups) {
        struct cgroup_change change = recent_change(input, cgroup, seconds);

        death = (struct death){ cgroup->events.kills > 0 ? own_kills(input, cgroup, seconds) : 0,
                                change.seconds, .limit = NAN };
        if (!(death.kills > 0) || streq(cgroup->path, "/"))
            continue;
        placed += death.kills;
        take_counts(&death, input, cgroup, &change);
        if ((report =
                 latest_report(facts, cgroup->path, fmax(sum.increase[OOM_KILLS], death.kills))))
            take_report(&death, report, facts);
        if (!was_own_round(input, &death, seconds))
            describe(input, finding_about(input, SUBJECT_CGROUP, cgroup->path), &death,
                     cgroup->path);
    }
    /* The cgroups are read after the host's count, so wait for them to place a kill. */
    if (placed > 0 || !(sum.increase[OOM_KILLS] > 0) ||
        (facts->cgroups.host_oom_kills > 0 &&
         (double)facts->cgroups.host_oom_kills < facts->vmstat.oom_kill && !host->held))
        return;
    death = (struct death){ sum.increase[OOM_KILLS], sum.seconds, .limit = NAN,
                            .huge = facts->memory.thp_anon == 0 && sum.increase[THP_FAULTS] == 0
                                        ? 0
                                        : NAN };
    if ((report = latest_report(facts, "/", death.kills)))
        take_report(&death, report, facts);
    if (!was_own_round(input, &death, seconds))
        describe(input, host, &death, death.cgroup);
}
