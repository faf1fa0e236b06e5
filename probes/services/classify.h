/* What kind a mapping is, and why its base pages are not huge. */
#pragma once

#include "probes/services/service.h"

/* `before` is the mapping below it, or zeroed. A shared mapping of any file counts as MEMORY_TMPFS,
 * since only its mount can tell. */
enum memory_kind mapping_kind(const struct mapping *mapping, const struct mapping *before,
                              uint64_t page_size);

/* Whether it is one of the heaps that glibc makes for threads. */
bool is_thread_arena(const struct mapping *mapping, const struct mapping *after);

/* Whether a private mapping looks like the buffer pool of a database, and not like malloc's. */
bool is_database_buffer(const struct mapping *mapping);

/* Of the part that no THP of the largest size can cover, the share that those of `size` can. */
double mapping_fitting_share(const struct mapping *mapping, uint64_t size, uint64_t thp_size);

/* `grant` is that of the setting which governs the kind. */
struct memory_use mapping_use(const struct mapping *mapping, enum memory_kind kind,
                              enum thp_grant grant, bool process_opted_out, uint64_t thp_size);
