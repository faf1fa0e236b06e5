/* Messages on standard error: one line each, cleaned, and with a priority under the journal. */
#pragma once

#include <syslog.h>

#include "lib/base.h"

void say(int priority, const char *format, ...) PRINTF(2, 3);

/* Says an error and returns `status`. */
int complain(int status, const char *format, ...) PRINTF(2, 3);

/* For counters.on_change. */
void say_collector_change(const char *collector, const char *cause);
