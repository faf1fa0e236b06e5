/* How much of the memory in THPs of the largest size holds only zeroes. */
#pragma once

#include "probes/process/sampling.h"

/* Both are unknown after a failure. Returns a negative errno, with the cause in root->error, if no
 * page could be read. */
int zeroes_measure(struct root *root, struct memory_span *spans, size_t count, uint64_t thp_size,
                   uint64_t seed, struct interval *zero_bytes, struct waste *waste);
