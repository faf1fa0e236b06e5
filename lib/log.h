/* Messages on standard error: one line each, cleaned, and with a priority under the journal. */
#pragma once

#include <syslog.h>

#include "lib/base.h"

/* Messages less urgent than the level are dropped. It is "info" until set. */
#define LOG_LEVELS "debug, info, warning or error"
bool log_is_level(const char *name);
void log_set_level(const char *name);
const char *log_level(void);

void log_message(int priority, const char *format, ...) PRINTF(2, 3);

/* The same with fields, given as names and values that end with NULL. The journal gets each as
 * THPMON_NAME; elsewhere they follow the message as name="value". */
void log_fields(int priority, const char *message, const char *const *fields);

/* Logs an error, and has the value `status`. */
#define log_error(status, ...) (log_message(LOG_ERR, __VA_ARGS__), (status))
