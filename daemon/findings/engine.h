/* Runs the rules, and gives each rule and subject its own hysteresis, so that none flaps. */
#pragma once

#include "daemon/findings/rule.h"
#include "daemon/findings/undos.h"

/* One rule on one subject. It is kept while a finding is shown or pending. */
struct tracked_finding {
    struct finding shown, fresh; /* what is reported; what the latest reading says */
    bool rising;                 /* fresh has been worse than shown, */
    double rising_since;         /* since this time */
    double last_met;             /* when fresh was last at least as bad as shown */
    bool omitted;                /* it is beyond MAX_SUBJECTS */
    enum severity announced;     /* to on_change */
};

struct rule_state {
    const char *id;
    struct tracked_finding **tracked; /* in the order of the report */
    size_t count;
    size_t kept;  /* while the rule runs: those from earlier readings, and the host's */
    char *reason; /* why it could not judge the host, or NULL */
    bool judged;  /* it has come to a conclusion before */

    bool lost;            /* evidence that it needs should be there, and is not */
    char *loss;           /* the cause, while the time that it judges has a gap; or NULL */
    double lost_at;       /* when it was last lost */
    size_t known_figures; /* of the reading that it last judged */

    /* While only pending findings exist: since when there has always been one. */
    bool pending;
    double pending_since;
};

/* Zero-initialised is new. */
struct engine {
    struct rule_state rule[RULE_COUNT];
    bool since_boot; /* of the last input */
    struct undos undos;

    /* The finding that ended last, or a worse one that ended less than a window before it. */
    struct {
        const char *id;
        enum severity severity;
        double time;
    } ended;

    /* If set, is told when a listed finding starts, ends or changes its severity. */
    void (*on_change)(const struct finding *finding, enum severity before);
};

/* `wall_time` dates the findings that start, and may be NAN. A rule's first conclusion stands at
 * once. A later one must last for the settings' `hold` or `clear`. */
void engine_judge(struct engine *engine, const struct rule_input *input, double wall_time);

/* Replaces the report with the verdict and the findings. It lasts until the next
 * engine_judge, or the next reading. The facts may be newer than those judged. */
void engine_report(const struct engine *engine, const struct rule_input *input, double wall_time,
                   struct report *report);
void engine_free(struct engine *engine);
