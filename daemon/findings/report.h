/* The verdict on a host, with all that its outputs show. Every string is cleaned for a terminal. */
#pragma once

#include "lib/text.h"
#include "probes/results/result.h"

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

/* One thing to try. The commands are a line each for a root shell, and may be NULL. */
struct step {
    char *action, *command, *undo;
};

enum rule_index {
#define RULE(id, role) RULE_##id,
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

/* What goes before a subject's name in a sentence: " for node ", or nothing for the host. */
extern const char *const subject_prefixes[3];

struct subject {
    enum subject_kind kind;
    char *name; /* "", "1" or "/system.slice/db.service" */
};

bool same_subject(const struct subject *a, const struct subject *b);

#define MAX_STEPS 6

/* What one rule makes of one subject. Without a severity there is nothing to report. */
struct finding {
    const char *id;
    struct subject subject;
    enum severity severity;
    char *summary;
    struct figures evidence;
    char *process, *cgroup;      /* NULL where not known */
    struct step step[MAX_STEPS]; /* the narrowest first */
    size_t step_count;
    double since; /* seconds since 1970; NAN unless the daemon saw it start */

    bool held;     /* the subject has this finding already, so thresholds give way */
    double extent; /* how much it accounts for, in the rule's unit: ranks the rule's subjects */
};

/* Beside the host, a rule lists at most so many subjects. */
#define MAX_SUBJECTS 10

struct rule_outcome {
    const char *id;
    const char *reason;     /* why it could not judge the host, or NULL */
    enum severity severity; /* the highest of any subject */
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

/* Zero-initialised is empty. The strings of its findings and rules belong to the engine. */
struct report {
    enum health verdict;
    char headline[160]; /* "2 warnings and 1 note in the last 60 s" */

    /* What was judged. With `since_boot`, one sample, whose `seconds` are the uptime or NAN. */
    bool since_boot;
    double seconds, round_seconds; /* thpmon's own round ran for so many of them */
    double time;                   /* when it ended, in seconds since 1970; NAN for a replay */

    struct finding *finding; /* the most severe first */
    size_t finding_count;
    size_t omitted; /* further findings, beyond MAX_SUBJECTS */
    struct rule_outcome rule[RULE_COUNT];
    struct status_line *line;
    size_t line_count;
};

void report_free(struct report *report);
void finding_free(struct finding *finding);
void finding_clear(struct finding *finding); /* keeps the rule and the subject */
void steps_free(struct finding *finding);

/* "12%"; "1.5" or "3003324". */
struct word show_percent(double share);
struct word show_number(double value);
