/* Runs the rules, and keeps findings from flapping. */
#pragma once

#include "daemon/findings/rule.h"

/* Zero-initialised is new. */
struct engine {
    struct standing {
        struct finding finding;
        bool judged;            /* the rule has come to a conclusion before */
        bool rising;            /* it finds worse than `finding` says, */
        double risen, last_met; /* since when; and when it last found at least as bad */
    } rule[RULE_COUNT];
    bool since_boot; /* of the last view */

    /* If set, is told when a finding starts, ends or changes its severity. */
    void (*on_change)(const struct finding *before, const struct finding *after);
};

/* Judges a view. `time` is monotonic; `wall_time` dates the findings that start, and may be NAN.
 * A rule's first conclusion stands at once. A later one must hold for the settings' times. */
void engine_judge(struct engine *engine, struct view *view, double time, double wall_time);

/* Replaces the report with the verdict and copies of the findings. */
void engine_report(const struct engine *engine, const struct view *view, double wall_time,
                   struct report *report);
void engine_free(struct engine *engine);

/* Adds the status lines to a report that has its findings. */
void add_status(struct report *report, const struct view *view);
