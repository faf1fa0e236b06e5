/* Pairing: one short step on each backing in random order, many times over. A pair that another
 * task interrupted is dropped. */
#pragma once

#include "probes/bench/fill.h"

#define MAX_PAIRS 4096
#define USUAL_PAIRS 200
#define STEADY_PAIRS 32 /* with fewer, a median on a shared host is often 3% off */
#define LEAST_PAIRS 8

struct paired_case;
typedef void paired_hook(struct paired_case *paired, struct contender *contender, size_t pair);

struct paired_case {
    const char *name;
    enum result_unit unit; /* bytes per second, or seconds for one operation */
    double work;           /* bytes or operations in one step; `prepare` may set it for each */
    unsigned threads;      /* 0 for one */
    void *data;

    size_t pairs;       /* at most, unless least_pairs is more; 0 for the usual number */
    size_t least_pairs; /* even if they take longer than a case is given */
    size_t places;      /* how many placements the pairs take turns on; 0 if each is on its own */
    bool faults;        /* a step asks for huge pages */
    bool cached;        /* it is meant to fit in the cache */
    bool cpu_times;     /* report user and system time */
    bool feeds_other_cases; /* run it even if it is not wanted itself */
    bool splits;            /* a step splits huge pages: the backing is not verified again */

    paired_hook *prepare; /* before each step, untimed; may be NULL */
    paired_hook *step;
    paired_hook *finish; /* after each step, untimed; may be NULL */

    /* After the last pair, for each backing: checks the answer, and may add to the result. May
     * be NULL. */
    void (*conclude)(struct paired_case *paired, struct contender *contender,
                     struct result *result);

    /* Set by paired_run. */
    struct session *session;
    size_t done; /* pairs, the interrupted ones included */
};

/* Measures the case if it is wanted, and reports it for every backing.
 * Returns session_continues(). */
bool paired_run(struct session *session, struct paired_case *paired);

/* Reports a wrong answer. */
void paired_fail(struct result *result, const char *what);
