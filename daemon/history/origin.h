/* Which of a directory's files are one host's past, also after it was renamed or its pod replaced.
 */
#pragma once

#include "daemon/history/days.h"

/* What this host writes into a file in that directory. */
struct file_origin own_origin(int directory);

/* Sets each file's `owner`, as seen by that origin. Returns how many are FROM_THIS_HOST. */
size_t day_files_find_owners(struct day_files *files, const struct file_origin *origin);
