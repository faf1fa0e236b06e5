/* From readings to a report. The daemon and `thpmon report` both judge through this. */
#pragma once

#include "daemon/findings/engine.h"
#include "probes/own_round/facts.h"

/* What there is to judge, beside the readings so far. */
struct judged_host {
    const struct settings *settings;
    const struct facts *facts;     /* as last read */
    struct round_usage rounds;     /* the totals of all so far, and what the running ones hold */
    struct tracer *tracer;         /* or NULL */
    const struct results *results; /* may be NULL */
    const char *no_benchmarks, *no_tracing; /* why not; NULL if there are results, or a tracer */
    bool is_live;
    bool is_starting;    /* as in struct rule_input */
    bool dates_findings; /* it has watched for long enough to know when one began */

    /* The seconds to judge. With 0, one sample is judged on its totals since boot. */
    double window;
};

/* Zero-initialised is new. Call window_resize on its window before the first reading. */
struct judge {
    struct roundless_facts roundless;
    struct delta_reader reader;
    struct window window;
    struct streaks streaks;
    struct engine engine;
    struct report report;
};
void judge_free(struct judge *judge);

/* The facts without the buffers of a running round. They last until the next call here. */
const struct facts *judge_facts(struct judge *judge, const struct judged_host *host);

/* Adds the facts to the window, and returns what has changed since the reading before, to free.
 * `in_round`: a round has run since then. */
struct delta judge_add_reading(struct judge *judge, const struct judged_host *host, bool in_round);

/* Runs the rules, and replaces judge->report. */
void judge_conclude(struct judge *judge, const struct judged_host *host);

/* What the rules would be given now. Free it. */
struct rule_input judge_input(struct judge *judge, const struct judged_host *host);

/* Fills a report with the findings of the last conclusion, and changes nothing of them. */
void judge_report(const struct judge *judge, const struct judged_host *host,
                  const struct rule_input *input, struct report *report);
