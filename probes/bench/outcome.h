/* How a round went. Its child reports this to the daemon whenever it changes, so that it counts
 * even if the child is killed. */
#pragma once

#include "lib/json.h"
#include "probes/measure/result.h"
#include "probes/own_round/usage.h"

/* Why a round was skipped or cut short. */
enum skip {
    SKIP_NONE,
    SKIP_MEMORY,
    SKIP_PRESSURE,
    SKIP_BUSY,
    SKIP_SHARED_CPU,
    SKIP_STALLS,
    SKIP_BUDGET,
    SKIP_DEADLINE,
    SKIP_KILLED,
    SKIP_FAILED,
    SKIP_COUNT
};
extern const char *const skip_names[SKIP_COUNT];

struct round_outcome {
    enum skip skip;
    char detail[REASON_SIZE]; /* of the skip */
    bool took_memory;         /* the guards let it start */
    struct round_usage usage;
    double cpu_seconds;
    double displaced_cache; /* bytes by which the page cache shrank meanwhile; NAN if unknown */
};
#define NO_OUTCOME ((struct round_outcome){ .displaced_cache = NAN })

cJSON *outcome_json(const struct round_outcome *outcome);

/* A reason that is not known reads as SKIP_FAILED. */
struct round_outcome outcome_from_json(const cJSON *object);
