/* Messages on standard error: one line each, cleaned, and with a priority under the journal. */
#pragma once

#include <syslog.h>

#include "lib/base.h"

void log_message(int priority, const char *format, ...) PRINTF(2, 3);

/* Says an error and returns `status`. */
int log_error(int status, const char *format, ...) PRINTF(2, 3);

/* For counters.on_change. */
void log_collector_change(const char *collector, const char *cause);
