/* Who may be failing to use a hugetlb pool that has idle pages. */
#pragma once

#include "daemon/findings/rule.h"

/* NAN if there is no pool of that size. */
double idle_pages_of_size(const struct facts *facts, double page_size);

/* Whether a node that wants pages of that size has none left, while other nodes have idle ones. */
bool is_empty_on_node(const struct facts *facts, const struct node_pool *pool);

/* The cgroup of a service whose cpuset or memory policy keeps it on nodes without free pages, that
 * one among them; or NULL. */
const char *bound_away_from_pages(const struct facts *facts, const struct node_pool *empty);

/* The service whose large mapping on base pages best fits the idle pages of the default pool. */
const struct service *service_lacking_pool(const struct rule_input *input);

/* Whether any of these, or a cgroup's limit, keeps someone from the pools. */
bool pools_are_wanted(const struct rule_input *input);
