#pragma once

#include "probes/facts/blockers.h"

/* For pages in the order of their frames, in whole blocks of CENSUS_ORDER. */
struct block_census census_of_pages(const uint64_t *flags, const uint64_t *cgroups, size_t pages,
                                    unsigned order);
