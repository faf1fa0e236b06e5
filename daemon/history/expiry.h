/* How old a stored day is, without trusting the clock. */
#pragma once

#include "daemon/history/days.h"

/* The seconds from the end of that file's day until `now`, less the gaps in the files after it that
 * the clock alone speaks for: a wrong clock looks the same as a host that was off. */
double day_proven_age(const struct day_files *files, const struct day_file *file, double now);
