/* Runs experiments: paired measurements of the same work on several backings. */
#pragma once

#include <signal.h>

#include "probes/bench/backing.h"
#include "probes/bench/guard.h"

#define MAX_EXPERIMENTS 16
#define SMALLEST_SIZE (4 * KIB)

struct session;

enum sweep {
    SWEEP_NONE,
    SWEEP_SIZE,
    SWEEP_PIECE
};

struct experiment {
    const char *name, *summary;
    const char *const *cases;     /* as --list shows them; ends with NULL */
    const char *const *headlines; /* the cases that a round runs unasked */
    void (*run)(struct session *session);
    size_t size;     /* by default; 0 for one well beyond the cache */
    unsigned copies; /* buffers of that size on each backing */
    enum sweep sweep;
    const char *swept_case; /* the one that a sweep runs unless others are asked for */
    enum unit swept_unit;
    bool scheduled;    /* by default: it stays on its own CPU */
    bool spans_nodes;  /* it puts memory on other nodes on purpose */
    bool faults_first; /* it starts from untouched memory */
};

extern const struct experiment *const experiments[];
extern const size_t experiment_count;

const struct experiment *experiment_find(const char *name);
bool experiment_lists(const char *const *cases, const char *name);

struct bench_request {
    const struct experiment *experiment[MAX_EXPERIMENTS];
    size_t count;
    const char *backings;
    const char *cases;  /* separated by commas; empty for all, or in a round for the headlines */
    size_t size, piece; /* 0 for the default */
    unsigned threads;   /* 0 for the default */
    bool sweep;
    uint64_t seed;
    struct guard *guard; /* for a scheduled round; NULL when a person asks */
    const volatile sig_atomic_t *interrupted;

    void *data;
    void (*on_result)(void *data, const struct result *result);
    void (*on_progress)(void *data, const char *doing);                   /* may be NULL */
    void (*on_finished)(void *data, const struct experiment *experiment); /* may be NULL */
};

/* Returns -EINVAL for a request that makes no sense and -ENOMEM for one that does not fit, with
 * the cause in `error`. A case that cannot run is a result, not an error. */
int bench_run(const struct bench_request *request, struct root *root, char error[REASON_SIZE]);
