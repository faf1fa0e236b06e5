/* Lists of NAME=VALUE strings, and the files that systemd reads them from. */
#pragma once

#include "lib/list.h"
#include "lib/text.h"

/* Of the last entry with that name, or NULL. */
const char *environment_value(const struct list *environment, const char *name);

/* Adds the assignments of an EnvironmentFile=, as strings to free. */
void environment_file_parse(const char *text, struct list *environment);

/* Appends the line, without its newline, from which systemd reads exactly that value. */
void environment_file_put(struct text *text, const char *name, const char *value);
