/* Steps that change a setting of the whole host. Those that return a bool add nothing, and return
 * false, if the present value is unknown or is the wanted one. */
#pragma once

#include "daemon/advice/steps.h"
#include "probes/facts/facts.h"

bool advise_khugepaged(const struct facts *facts, struct steps *steps, const char *action,
                       const char *name, double wanted, double present);
bool advise_defrag(const struct facts *facts, struct steps *steps, const char *action,
                   const char *wanted);
bool advise_pool_size(struct steps *steps, const char *action, const struct hugetlb_pool *pool,
                      double pages);

/* Stops faults from waiting for compaction. */
bool advise_no_waiting(const struct facts *facts, struct steps *steps);

/* One step down: always to madvise, or as the last resort madvise to never. */
void advise_less_thp(const struct facts *facts, struct steps *steps);

/* The nodes with CPUs and memory, by number: systemd before 247 does not take "all". */
struct node_list {
    char text[128];
};
struct node_list nodes_to_interleave(const struct facts *facts);
