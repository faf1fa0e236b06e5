/* What rules are built from. A rule is a pure function: it reads a view and fills in a finding.
 * Unknown values are NAN, so a comparison with one is false and raises no alarm. */
#pragma once

#include "daemon/findings/memory.h"
#include "daemon/findings/report.h"
#include "daemon/settings/options.h"
#include "daemon/window/window.h"

/* For how many rounds running a case has lost on THPs. */
struct streak {
    char benchmark[32], name[128];
    double time;
    unsigned rounds, losses;
};
#define MAX_STREAKS 8
struct streaks {
    struct streak streak[MAX_STREAKS];
    size_t count;
};

struct view {
    const struct settings *settings;
    const struct snapshot *now;
    const struct history *history; /* NULL if one sample is judged on its totals since boot */
    struct span recent;

    const struct results *results; /* may be NULL */
    const struct streaks *streaks; /* set if the results are */

    /* Why there are no benchmarks, and no traced names. NULL if there are. */
    const char *no_benchmarks, *no_tracing;

    bool held; /* this rule's finding holds already */
};

/* A view of the history's last `window` seconds, or without a history of the totals since boot. */
struct view view_open(const struct settings *settings, const struct snapshot *now,
                      const struct history *history, double window);
void view_close(struct view *view);

/* For `no_tracing`: what the settings say against tracing, or else `failure`. */
const char *why_untraced(const struct settings *settings, const char *failure);

typedef void rule_fn(const struct view *view, struct finding *finding);
rule_fn judge_allocation_stalls, judge_thp_bloat, judge_fragmentation, judge_background_churn,
    judge_thp_unused, judge_numa_balancing_churn, judge_partially_mapped_thp, judge_hugetlb_pool,
    judge_node_imbalance, judge_page_table_bloat, judge_thp_slower, judge_policy_override;

/* Counts the results that are new since the last call. */
void streaks_update(struct streaks *streaks, const struct results *results, double slower_ratio);

/* Whether a result is a speedup of THPs in a case that they should win. */
bool is_telling(const struct result *result);

/* Thresholds give way by a fifth while their finding holds, so a value near one does not flap. */
bool reaches(const struct view *view, double value, double threshold);
bool is_below(const struct view *view, double value, double threshold);

/* The same for a size setting, which shrinks in proportion on hosts with less than 8 GiB. */
bool reaches_size(const struct view *view, double bytes, uint64_t setting);

bool memory_is_short(const struct view *view);

/* The span over which churn is judged, which is not to be freed, and a series' lowest rate in it;
 * since boot, its average. */
struct span sustained_span(const struct view *view);
double sustained_rate(const struct view *view, enum series series);

/* True, and gives the finding that reason, if the span has fewer seconds than are needed. */
#define LEAST_WINDOW 1
bool too_short(const struct view *view, const struct span *span, double needed,
               struct finding *finding);

/* Whether so many stalls in the recent span come to less than a tenth of the stall rate, as the
 * totals of a long uptime do. False if its length is unknown. */
bool is_negligible(const struct view *view, double events);

/* The named task with the most of an amount, kernel threads aside; or NULL. */
const struct tally *top_task(const struct span *span, enum amount amount);

/* "in the last 60 s" or "since boot"; "12%"; "1.5" or "3003324". */
struct word during(const struct view *view, const struct span *span);
struct word show_percent(double share);
struct word show_number(double value);

/* A cleaned string to free. */
char *clean_format(const char *format, ...) PRINTF(1, 2);

void finding_set(struct finding *finding, enum severity severity, const char *format, ...)
    PRINTF(3, 4);
void cannot_judge(struct finding *finding, const char *format, ...) PRINTF(2, 3);

/* A name's ending is its unit: _bytes, _seconds, _ratio or _per_second. NAN is left out. */
void evidence(struct finding *finding, const char *name, double value);

/* Either may be NULL or empty. */
void name_victim(struct finding *finding, const char *process, const char *cgroup);
