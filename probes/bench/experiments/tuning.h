/* Times each way, to find the fastest for a vector kernel on this CPU. */
#pragma once

#include "probes/bench/experiments/vector.h"

struct tuning_request {
    bool cached;                                                /* the arrays fit in the cache */
    bool nontemporal;                                           /* even so */
    double (*seconds)(void *data, const struct tuning *tuning); /* runs one step, and times it */
    void *data;
};

struct tuning tuning_choose(const struct tuning_request *request);
