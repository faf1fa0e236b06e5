/* A scheduled round: the chosen experiments on shared buffers, under a guard. */
#pragma once

#include "probes/bench/bench.h"

/* As bench_run, for a request with a guard, whose outcome tells how far the round came. */
int round_run(const struct bench_request *request, struct root *root, char error[REASON_SIZE]);
