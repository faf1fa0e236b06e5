/* Takes the buffers of thpmon's own round out of a reading. */
#pragma once

#include "probes/bench/usage.h"
#include "probes/facts/facts.h"

/* The host as it would be without the round. Zero-initialised is empty. */
struct net_facts {
    struct facts facts;
    struct text sizes, zones, nodes, pools; /* the lists that differ from the reading's */
};

/* The result borrows from `facts`, and lasts until the next call. The counters stay as read. */
const struct facts *facts_without_round(struct net_facts *net, const struct facts *facts,
                                        const struct round_usage *round);
void net_facts_free(struct net_facts *net);
