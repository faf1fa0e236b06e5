#include "daemon/findings/engine.h"

#include "daemon/findings/remedy.h"

static const struct rule {
    const char *id;
    rule_fn *judge;
    bool moot_if_hurting; /* it advises more THP, so it is silent while they do harm */
    bool is_harm;
} rules[RULE_COUNT] = {
    { "allocation_stalls", judge_allocation_stalls, .is_harm = true },
    { "thp_bloat", judge_thp_bloat, .is_harm = true },
    { "fragmentation", judge_fragmentation },
    { "background_churn", judge_background_churn },
    { "thp_unused", judge_thp_unused, .moot_if_hurting = true },
    { "numa_balancing_churn", judge_numa_balancing_churn },
    { "partially_mapped_thp", judge_partially_mapped_thp },
    { "hugetlb_pool", judge_hugetlb_pool },
    { "node_imbalance", judge_node_imbalance },
    { "page_table_bloat", judge_page_table_bloat },
    { "thp_slower", judge_thp_slower },
    { "policy_override", judge_policy_override },
};

/* Timers fire a little early or late, and that must not cost a whole reading. */
static bool has_lasted(double seconds, double needed)
{
    return seconds >= 0.95 * needed;
}

/* Its remedy may have been applied by now, and must not be advised again. */
static void let_linger(struct finding *finding)
{
    steps_free(finding);
    advise(finding,
           "Nothing for now: the latest reading no longer shows this. It ends if that lasts.", NULL,
           NULL);
}

/* Returns whether the fresh finding, whose severity this may change, replaces the standing one. */
static bool settle(struct standing *standing, struct finding *fresh,
                   const struct settings *settings, double time)
{
    enum severity shown = standing->finding.severity;

    if (fresh->severity > shown && !standing->rising)
        standing->risen = time;
    standing->rising = fresh->severity > shown;
    if (fresh->severity >= shown)
        standing->last_met = time;
    if (fresh->severity == shown || !standing->judged ||
        (standing->rising ? has_lasted(time - standing->risen, settings->judge_hold)
                          : has_lasted(time - standing->last_met, settings->judge_clear))) {
        standing->rising = false;
        standing->last_met = time;
        return true;
    }
    if (shown && fresh->severity) {
        fresh->severity = shown;
        return true;
    }
    if (shown)
        let_linger(&standing->finding);
    return false;
}

void engine_judge(struct engine *engine, struct view *view, double time, double wall_time)
{
    bool hurting = false;

    for (size_t i = 0; i < RULE_COUNT; i++) {
        struct standing *standing = &engine->rule[i];
        CLEANUP(finding_free) struct finding fresh = { .id = rules[i].id };

        /* What the totals since boot showed must not linger once there are rates. */
        standing->judged &= engine->since_boot == !view->history;
        view->held = standing->judged && standing->finding.severity;
        if (!(hurting && rules[i].moot_if_hurting))
            rules[i].judge(view, &fresh);
        if (settle(standing, &fresh, view->settings, time)) {
            struct finding before = standing->finding;

            fresh.since = before.severity ? before.since : wall_time;
            if (engine->on_change && fresh.severity != before.severity)
                engine->on_change(&before, &fresh);
            standing->judged |= !fresh.reason;
            standing->finding = fresh;
            fresh = before;
        }
        hurting |= rules[i].is_harm && standing->finding.severity;
    }
    view->held = false;
    engine->since_boot = !view->history;
}

static void write_headline(struct report *report, const struct view *view, const size_t *count)
{
    static const char *const nouns[] = { "", "note", "warning", "critical finding" };
    CLEANUP(text_free) struct text text = { 0 };

    for (enum severity severity = SEVERITY_CRITICAL; severity; severity--)
        if (count[severity])
            text_printf(&text, "%s%zu %s%s", text.length ? ", " : "", count[severity],
                        nouns[severity], count[severity] > 1 ? "s" : "");
    if (report->verdict == HEALTH_UNKNOWN)
        FORMAT(report->headline, "no rule has the evidence that it needs");
    else
        FORMAT(report->headline, "%s %s", text.length ? text.data : "no findings",
               report->since_boot    ? "in one sample, judged on averages since boot"
               : report->seconds > 0 ? during(view, &view->recent).text
                                     : "in a first reading");
}

void engine_report(const struct engine *engine, const struct view *view, double wall_time,
                   struct report *report)
{
    size_t count[LENGTH(severity_names)] = { 0 }, placed = 0;
    bool judged = false;

    report_free(report);
    for (int severity = SEVERITY_CRITICAL; severity >= 0; severity--) {
        for (size_t i = 0; i < RULE_COUNT; i++) {
            const struct finding *finding = &engine->rule[i].finding;

            if ((int)finding->severity != severity)
                continue;
            report->finding[placed++] = finding_copy(finding);
            count[severity]++;
            judged |= !finding->reason;
        }
    }
    /* Rules that merely do not apply must not vouch for a live host whose /proc was not read. */
    judged &= *view->settings->root || count[SEVERITY_INFO] || view->now->first[M_MEMORY_TOTAL] ||
              view->now->first[M_VMSTAT];
    report->verdict = count[SEVERITY_CRITICAL]  ? HEALTH_CRITICAL
                      : count[SEVERITY_WARNING] ? HEALTH_WARNING
                      : judged                  ? HEALTH_HEALTHY
                                                : HEALTH_UNKNOWN;
    report->since_boot = !view->history;
    report->seconds = view->recent.seconds;
    report->left_out = view->recent.left_out;
    report->time = wall_time;
    write_headline(report, view, count);
}

void engine_free(struct engine *engine)
{
    for (size_t i = 0; i < RULE_COUNT; i++)
        finding_free(&engine->rule[i].finding);
}
