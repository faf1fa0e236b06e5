/* The verdict on a host, with all that its outputs show. Every string is cleaned for a terminal. */
#pragma once

#include "daemon/advice/steps.h"
#include "lib/json.h"
#include "probes/cgroup/identity.h"
#include "probes/facts/facts.h"
#include "probes/measure/result.h"

/* A scale: each is worse than the one before. */
enum severity {
    SEVERITY_NONE,
    SEVERITY_INFO, /* a risk that has not hurt yet: the host is still healthy */
    SEVERITY_WARNING,
    SEVERITY_CRITICAL
};
extern const char *const severity_names[4];

/* Also the exit status of `report --check`. */
enum health {
    HEALTH_HEALTHY,
    HEALTH_WARNING,
    HEALTH_CRITICAL,
    HEALTH_UNKNOWN
};
extern const char *const health_names[4];

enum rule_index {
#define RULE(id, ...) RULE_##id,
#include "daemon/findings/rules.def"
#undef RULE
    RULE_COUNT
};

/* What a finding is about. */
enum subject_kind {
    SUBJECT_HOST,
    SUBJECT_NODE,
    SUBJECT_CGROUP
};
extern const char *const subject_kind_names[3];

struct subject {
    enum subject_kind kind;
    char *name; /* "", "1" or "/system.slice/db.service" */
};

/* To end a sentence with: " for node 1", " for pod shop/cart-0/redis", or nothing for the host. */
struct cgroup_title subject_phrase(const struct subject *subject);

bool same_subject(const struct subject *a, const struct subject *b);

/* Adds the keys that identify a finding. */
void json_finding(cJSON *object, const char *id, enum severity severity,
                  const struct subject *subject);

enum finding_state {
    FINDING_ACTIVE,
    FINDING_OVER,   /* no longer seen, and held in case it comes back */
    FINDING_UNKNOWN /* its evidence is lost, so it cannot end */
};
extern const char *const finding_state_names[3];

/* What one rule makes of one subject. Without a severity there is nothing to report. */
struct finding {
    const char *id;
    struct subject subject;
    enum severity severity;
    char *summary;
    struct figures evidence;
    char *process, *cgroup; /* NULL where not known */
    char *holder;           /* the cgroup whose pages are in the way, or NULL */
    struct steps steps;     /* the narrowest first */
    enum finding_state state;
    bool muted;                      /* it is listed, and counts for nothing */
    char program[PROCESS_NAME_SIZE]; /* `process` in full, for mutes; empty if not known */

    /* In seconds since 1970, and NAN unless the daemon saw it: when it started, when it got its
     * present severity, and the last reading that showed it. */
    double since, severity_since, last_seen;

    bool held;     /* the subject has this finding already, so thresholds give way */
    double extent; /* how much it accounts for, in the rule's unit: ranks the rule's subjects */
};

/* Appends what follows its id in a heading: "since ..., critical since ..., muted". May be empty.
 */
void put_standing(struct text *text, const struct finding *finding);

/* Beside the host, a rule lists at most so many subjects. */
#define MAX_SUBJECTS 10

struct rule_outcome {
    const char *id;
    const char *reason;     /* why it could not judge the host, or NULL */
    enum severity severity; /* the highest of any subject that is not muted */
    size_t muted;           /* how many are */
};

/* A setting that a remedy was for, and that no longer has its first value. */
struct applied_remedy {
    const char *id, *file, *first, *undo;
    struct word now;
};

/* How much was judged. */
#define MAX_IMPOSSIBLE 8
struct coverage {
    size_t rules_judged;
    bool has_cgroups;
    bool only_own_container; /* the cgroups are those of a container, and not the host's */
    uint64_t cgroups_skipped;
    const char *impossible[MAX_IMPOSSIBLE]; /* "MemFree exceeds MemTotal" */
    size_t impossible_count;
    struct lost_source {
        const char *name, *cause;
    } lost[MAX_SOURCES];
    size_t lost_count;
};

enum section {
    SECTION_POLICY,
    SECTION_USE,
    SECTION_GAIN,
    SECTION_COST,
    SECTION_PAYERS,
    SECTION_UNOBSERVED, /* sources that are off, then the rules that could not judge */
    SECTION_COUNT
};
extern const char *const section_titles[SECTION_COUNT];

/* "stalls": "12/s in compaction, none in reclaim". They come in the order of their sections. */
struct status_line {
    enum section section;
    char *label, *text;
};

/* Zero-initialised is empty. All strings but those of its lines and its findings' steps are
 * borrowed. */
struct report {
    enum health verdict;
    char headline[640]; /* "2 warnings, 1 note in the last 60 s; 10 of 12 rules judged" */

    /* What was judged. With `since_boot`, one sample, whose `seconds` are the uptime or NAN. */
    bool since_boot;
    double seconds, round_seconds; /* thpmon's own round ran for so many of them */
    double time;                   /* when it ended, in seconds since 1970; NAN for a replay */

    struct finding *finding; /* the most severe first, and the muted last */
    size_t finding_count;
    size_t omitted; /* further findings, beyond MAX_SUBJECTS */
    struct rule_outcome rule[RULE_COUNT];
    struct coverage coverage;
    struct applied_remedy *applied;
    size_t applied_count;
    struct status_line *line;
    size_t line_count;
};

void report_free(struct report *report);
void finding_free(struct finding *finding);
void finding_clear(struct finding *finding); /* keeps the rule and the subject */

#define WAITING_TO_SEE "The remedy is applied; waiting to see whether it helps."
