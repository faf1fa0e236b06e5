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

#define RULE_COUNT 12
#define MAX_STEPS 6

/* What one rule made of the host: a finding if it has a severity, else unknown if it gives a
 * reason, else nothing to report. */
struct finding {
    const char *id;
    enum severity severity;
    char *reason;

    char *summary;
    struct figures evidence;     /* show_evidence() words them */
    char *process, *cgroup;      /* NULL where not known */
    struct step step[MAX_STEPS]; /* the narrowest first */
    size_t step_count;
    double since; /* seconds since 1970; NAN unless the daemon saw it start */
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

/* Zero-initialised is empty. */
struct report {
    enum health verdict;
    char headline[160]; /* "2 warnings and 1 note in the last 60 s" */

    /* What was judged. With `since_boot`, one sample, whose `seconds` are the uptime or NAN. */
    bool since_boot;
    double seconds, left_out; /* and the seconds besides in which thpmon's own round ran */
    double time;              /* when it ended, in seconds since 1970; NAN for a replay */

    struct finding finding[RULE_COUNT]; /* one for each rule, the most severe first */
    struct status_line *line;
    size_t line_count;
};

void report_free(struct report *report);
void finding_free(struct finding *finding);
void steps_free(struct finding *finding);
struct finding finding_copy(const struct finding *finding);

/* Figure `index` of a finding's evidence for a person: "stalls 12/s", "limit 256 MiB". */
struct phrase {
    char text[96];
};
struct phrase show_evidence(const struct finding *finding, size_t index);
