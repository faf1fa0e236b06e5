/* The table of experiments, and choosing from it by name. */
#pragma once

#include "probes/measure/result.h"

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
    enum result_unit swept_unit;
    bool scheduled;    /* by default: it stays on its own CPU */
    bool spans_nodes;  /* it puts memory on other nodes on purpose */
    bool faults_first; /* it starts from untouched memory */
};

#define EXPERIMENT(name) extern const struct experiment name##_experiment;
#include "probes/bench/experiments.def"
#undef EXPERIMENT

enum {
#define EXPERIMENT(name) EXPERIMENT_##name,
#include "probes/bench/experiments.def"
#undef EXPERIMENT
    EXPERIMENT_COUNT
};
extern const struct experiment *const experiments[EXPERIMENT_COUNT];

/* The row of the experiment with this name, in any letter case, or -1. */
int experiment_row(const char *name);

/* Whether a list of cases that ends with NULL has this one. */
bool cases_include(const char *const *cases, const char *name);

/* Some experiments, each at most once, in the order in which they run. */
struct selection {
    const struct experiment *experiment[EXPERIMENT_COUNT];
    size_t count;
};

/* Both take names separated by commas, and return false with the cause in `error` for an unknown
 * one. The second keeps the experiments that have one of the cases, or all if `cases` is empty. */
bool selection_add(struct selection *selection, const char *names, char error[REASON_SIZE]);
bool selection_filter(struct selection *selection, const char *cases, char error[REASON_SIZE]);
