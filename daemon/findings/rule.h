/* What rules are built from. A rule is a pure function from its input to findings.
 * Unknown values are NAN, so a comparison with one is false and raises no alarm. */
#pragma once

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

struct rule_input {
    const struct settings *settings;
    const struct facts *facts;
    const struct window *window; /* NULL if one sample is judged on its totals since boot */
    struct delta recent;

    const struct results *results; /* may be NULL */
    const struct streaks *streaks; /* set if the results are */

    /* Why there are no benchmarks, and no traced names. NULL if there are. */
    const char *no_benchmarks, *no_tracing;

    /* It is too early to tell a healthy host from one whose trouble has not been seen yet. */
    bool is_starting;

    /* Set by the engine while a rule runs. */
    struct rule_state *state;
};

/* `recent` is the window's last `seconds`, or without a window the totals since boot. */
struct rule_input rule_input_new(const struct settings *settings, const struct facts *facts,
                                 const struct window *window, double seconds);
void rule_input_free(struct rule_input *input);

/* For `no_tracing`: what the settings say against tracing, or else `failure`. */
const char *why_untraced(const struct settings *settings, const char *failure);

/* A rule fills in the host's finding, and gets that of any other subject from finding_about. */
typedef void rule_fn(const struct rule_input *input, struct finding *host);
#define RULE(id, ...) rule_fn judge_##id;
#include "daemon/findings/rules.def"
#undef RULE

/* An empty finding to fill in. Unless it gets a severity, it lasts until the next call. */
struct finding *finding_about(const struct rule_input *input, enum subject_kind kind,
                              const char *name);

/* The same for a cgroup, but one that the rule has filled in already is returned as it is. */
struct finding *finding_in_progress(const struct rule_input *input, const char *cgroup);

/* An empty finding about a service's cgroup. NULL if another service there has the finding. */
struct finding *finding_about_service(const struct rule_input *input,
                                      const struct service *service);

/* How many the rule has filled in so far. */
size_t count_findings(const struct rule_input *input);

/* A cgroup's change over about so many seconds; without a window, over its life. */
struct cgroup_change recent_change(const struct rule_input *input, const struct cgroup *cgroup,
                                   double seconds);

/* For figures that include a cgroup's descendants: drops a cgroup's finding if one within it is
 * as severe and accounts for most of its extent. */
void drop_enclosing_findings(const struct rule_input *input);

/* Says why the host cannot be judged. */
void cannot_judge(const struct rule_input *input, const char *format, ...) PRINTF(2, 3);

/* A line in the debug log, after the rule's name and the subject's. */
void log_rule(const struct finding *finding, const char *format, ...) PRINTF(2, 3);

/* Counts the results that are new since the last call. */
void streaks_update(struct streaks *streaks, const struct results *results, double slower_ratio);

/* Whether a result is a speedup of THPs in a case that they should win. */
bool thp_should_win(const struct result *result);

/* Thresholds give way by a fifth while their finding holds, so a value near one does not flap.
 * `what` names the value in the debug log. */
bool reaches(const struct finding *finding, const char *what, double value, double threshold);
bool is_below(const struct finding *finding, const char *what, double value, double threshold);

/* A threshold of size, which shrinks in proportion on hosts with less than 8 GiB. */
double scaled_size(const struct rule_input *input, uint64_t setting);

/* The least that is worth a finding, which grows in proportion on hosts with more than 16 GiB. */
double noticed_size(const struct rule_input *input, double least);

bool memory_is_short(const struct rule_input *input, const struct finding *finding);

/* The sum over the time in which churn is judged, which is not to be freed, and a counter's lowest
 * rate in that time; since boot, its average. */
struct delta sustained_sum(const struct rule_input *input);
double sustained_rate(const struct rule_input *input, enum host_counter counter);

/* True, and calls cannot_judge, if the delta has fewer seconds than are needed. */
#define LEAST_WINDOW 1
bool too_short(const struct rule_input *input, const struct delta *delta, double needed);

/* Whether so many recent stalls come to less than a tenth of the stall rate, as the totals of a
 * long uptime do. False if the time is unknown. */
bool is_negligible(const struct rule_input *input, const struct finding *finding, double stalls);

/* The named task with the highest count, kernel threads aside; or NULL. */
const struct task_delta *top_task(const struct task_delta *tasks, size_t count,
                                  enum task_counter counter);

/* The innermost cgroup whose `member` is at least half of the host's `whole`; or NULL. */
#define MAIN_HOLDER(facts, member, whole) main_holder(facts, offsetof(struct cgroup, member), whole)
const char *main_holder(const struct facts *facts, size_t offset, double whole);

/* "in the last 60 s", "in a first reading" or "since boot". */
struct word during(const struct rule_input *input, const struct delta *delta);

void finding_set(struct finding *finding, enum severity severity, const char *format, ...)
    PRINTF(3, 4);

/* Adds a sentence to the summary. */
void finding_append(struct finding *finding, const char *sentence);

/* A name's ending is its unit: _bytes, _seconds, _ratio or _per_second. NAN is left out. */
void evidence(struct finding *finding, const char *name, double value);

/* Either may be NULL or empty. */
void name_victim(struct finding *finding, const char *process, const char *cgroup);
