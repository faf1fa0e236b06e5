#pragma once

#include "probes/facts/kernel_log.h"

/* Replaces `reports` with the last MAX_OOM_REPORTS of a log as root_read_kernel_log gives it. */
void oom_log_parse(char *log, struct text *reports);
