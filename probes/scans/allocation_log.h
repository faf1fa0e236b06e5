#pragma once

#include "probes/facts/kernel_log.h"

/* Appends a struct failed_allocation for each of the latest. It modifies the log. */
void allocation_log_parse(char *log, struct text *failures);
