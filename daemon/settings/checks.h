/* Values of options that have a syntax of their own, or that depend on others. */
#pragma once

#include "daemon/settings/options.h"
#include "probes/bench/bench.h"

option_check check_listen_address, check_experiments, check_cases, check_round_backings, check_cpus,
    check_file_name, check_log_level, check_time;

/* What the daemon's settings need of each other. */
bool check_together(const struct settings *settings, char error[REASON_SIZE]);
