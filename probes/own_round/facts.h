/* Takes the buffers of a round out of a reading of the host. */
#pragma once

#include "probes/facts/facts.h"
#include "probes/own_round/usage.h"

/* The host as it would be without the round. Zero-initialised is empty. */
struct roundless_facts {
    struct facts facts;
    struct text sizes, zones, nodes, pools; /* the lists that differ from the reading's */
};

/* The result borrows from `facts`, and lasts until the next call. The counters stay as read. */
const struct facts *facts_without_round(struct roundless_facts *copy, const struct facts *facts,
                                        const struct round_usage *round);
void roundless_facts_free(struct roundless_facts *copy);
