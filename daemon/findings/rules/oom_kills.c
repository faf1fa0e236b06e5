/* The OOM killer has struck. This finds each death and its circumstances, and death.c its cause. */
#include "daemon/findings/death.h"
#include "probes/process/round_name.h"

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

static double size_of_nodes(const struct facts *facts, const char *nodes)
{
    double bytes = NAN;

    for (size_t i = 0; i < facts->nodes.count; i++)
        if (node_list_has(nodes, facts->nodes.node[i].id))
            bytes = sum_known(bytes, facts->nodes.node[i].total);
    return bytes;
}

/* The log counts only THPs of the largest size. */
static void take_report(struct death *death, const struct oom_report *report,
                        const struct facts *facts)
{
    const double most_huge = death->account.huge;

    death->comm = report->comm;
    death->cgroup = report->cgroup;
    death->was_round = report->was_round;
    FORMAT(death->scope, "%.*s", (int)report->owner_length, report->cgroup);
    death->of_host = report->scope == OOM_OF_HOST;
    death->nodes = report->scope == OOM_OF_NODES ? report->nodes : NULL;
    death->by_cpuset = report->by_cpuset;
    death->limit = death->of_host ? facts->memory.total
                   : death->nodes ? size_of_nodes(facts, death->nodes)
                                  : report->limit;
    death->account = report->account;
    death->huge_is_exact = facts_small_thp_bytes(facts) <= report->account.huge;
    if (!death->huge_is_exact)
        death->account.huge = most_huge;
}

/* Without the kernel's log, what the host holds now must stand for what it held then. */
static void take_host_figures(struct death *death, const struct facts *facts)
{
    death->of_host = true;
    death->limit = facts->memory.total;
    death->account.locked = facts->memory.unevictable;
    death->account.shared = facts->memory.shmem;
    death->account.page_tables = facts->memory.page_tables;
    death->account.held_back = facts->sysctl.min_free;
    death->account.idle_pool = facts_pool_usage(facts).idle_bytes;
}

/* What collapses added up to the reading at which it had most THPs: as traced, or else the growth
 * that its own faults cannot explain. */
static double added_by_collapses(const struct rule_input *input, const struct cgroup *cgroup,
                                 const struct cgroup_change *change)
{
    CLEANUP(delta_free) struct delta sum = window_sum(input->window, input->settings->sustained);
    const double page = facts_page_size(input->facts), thp = facts_thp_size(input->facts);
    double rise[CGROUP_FIGURE_COUNT], traced = 0, unexplained;

    for (size_t i = 0; i < sum.task_count; i++)
        if (cgroup_contains(cgroup->path, sum.task[i].cgroup))
            traced += sum.task[i].increase[TASK_ADDED_PAGES] * page;
    for (size_t i = 0; i < CGROUP_FIGURE_COUNT; i++)
        rise[i] = change->most_huge.figure[i] - change->before[i];
    unexplained = rise[CGROUP_ANON] - rise[CGROUP_FAULTS] * page - rise[CGROUP_THP_FAULTS] * thp;
    if (change->had_trial)
        return NAN;
    return fmax(traced, unexplained > 0 ? fmin(unexplained, rise[CGROUP_COLLAPSES] * thp) : 0);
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
    if (!*death->scope && change->increase[CGROUP_OOMS] == 0)
        take_host_figures(death, facts);
    else
        death->account.locked = fmax(change->most_huge.figure[CGROUP_LOCKED], cgroup->locked);
    death->account.huge = fmin(death->limit, had + given / death->kills);
    death->collapsed = added_by_collapses(input, cgroup, change) / death->kills;
}

static void put_limit(struct text *text, const struct death *death)
{
    if (death->nodes)
        text_printf(text, ", when node %s ran out of memory, to which it is bound by %s",
                    death->nodes, death->by_cpuset ? "its cpuset" : "a memory policy");
    else if (death->of_host)
        text_printf(text, ", when the host%s ran out of memory",
                    death->comm ? "" : ", or the nodes that it may use,");
    else if (*death->scope)
        text_printf(text, ", at the %s limit of %s", show_bytes(death->limit).text,
                    cgroup_title(death->scope).text);
    else if (death->path)
        text_put(text, ", at the limit of a cgroup below it that is gone");
}

static void describe(const struct rule_input *input, struct finding *finding,
                     const struct death *death)
{
    CLEANUP(text_free) struct text text = { 0 };
    const char *path = death->path ?: death->cgroup;

    name_victim(finding, death->comm,
                death->cgroup && cgroup_scan_find(&input->facts->cgroups, death->cgroup)
                    ? death->cgroup
                    : path);
    text_printf(&text, "The OOM killer ended %s process%s%s%s %s", show_number(death->kills).text,
                death->kills > 1 ? "es" : "", path ? " in " : "", cgroup_title(path).text,
                during(input, &(struct delta){ death->seconds }).text);
    if (death->comm)
        text_printf(&text, ", %s%s", death->kills > 1 ? "the last " : "", death->comm);
    put_limit(&text, death);
    finding->extent = death->kills;
    evidence(finding, "kills", death->kills);
    evidence(finding, "limit_bytes", death->limit);
    explain_death(input, finding, text.data, death);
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
                                change.seconds, cgroup->path, .limit = NAN,
                                .account = UNKNOWN_ACCOUNT };
        if (!(death.kills > 0) || streq(cgroup->path, "/"))
            continue;
        placed += death.kills;
        take_counts(&death, input, cgroup, &change);
        if ((report =
                 latest_report(facts, cgroup->path, fmax(sum.increase[OOM_KILLS], death.kills))))
            take_report(&death, report, facts);
        if (!was_own_round(input, &death, seconds))
            describe(input, finding_about(input, SUBJECT_CGROUP, cgroup->path), &death);
    }
    /* The cgroups are read after the host's count, so wait for them to place a kill. */
    if (placed > 0 || !(sum.increase[OOM_KILLS] > 0) ||
        (facts->cgroups.host_oom_kills > 0 &&
         (double)facts->cgroups.host_oom_kills < facts->vmstat.oom_kill && !host->held))
        return;
    death = (struct death){ sum.increase[OOM_KILLS], sum.seconds, .limit = NAN,
                            .account = UNKNOWN_ACCOUNT };
    if (facts->memory.thp_anon == 0 && sum.increase[THP_FAULTS] == 0)
        death.account.huge = 0;
    if (facts->cgroups.lists_all_hurt && !facts->cgroups.is_v1 && !facts->cgroups.is_of_container)
        take_host_figures(&death, facts); /* no cgroup has hit a limit */
    if ((report = latest_report(facts, "/", death.kills)))
        take_report(&death, report, facts);
    if (!was_own_round(input, &death, seconds))
        describe(input, host, &death);
}
