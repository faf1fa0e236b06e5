/* Runs experiments: paired measurements of the same work on several backings. */
#pragma once

#include <signal.h>

#include "probes/bench/experiments.h"
#include "probes/bench/round/guard.h"
#include "probes/measure/backing.h"

#define SMALLEST_SIZE (4 * KIB)

struct bench_request {
    struct selection selection;
    const char *backings;
    const char *cases;  /* separated by commas; empty for all, or in a round for the headlines */
    size_t size, piece; /* 0 for the default */
    unsigned threads;   /* 0 for the default */
    bool sweep;
    uint64_t seed;
    struct guard *guard; /* for a scheduled round; NULL in `bench` */
    const volatile sig_atomic_t *interrupted;

    void *data;
    void (*on_result)(void *data, const struct result *result);
    void (*on_progress)(void *data, const char *doing);                   /* may be NULL */
    void (*on_finished)(void *data, const struct experiment *experiment); /* in a round */
    void (*on_probe)(void *data, double huge_share); /* in a round without experiments */
};

/* Returns -EINVAL for a request that makes no sense and -ENOMEM for one that does not fit, with
 * the cause in `error`. A case that cannot run is a result, not an error. */
int bench_run(const struct bench_request *request, struct root *root, char error[REASON_SIZE]);
