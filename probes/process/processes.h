/* Huge pages by process. Reading a process's THPs takes its mmap lock and walks its page tables. */
#pragma once

#include "probes/host/root.h"
#include "probes/metrics/snapshot.h"

/* The values of M_HOLDER_HUGE's last label. */
#define HUGE_KINDS 4
extern const char *const huge_kinds[HUGE_KINDS];

/* Adds the M_HOLDER* samples of the processes that map most huge pages, the largest first.
 * Returns a negative errno with the cause in root->error, and then adds nothing. */
int processes_collect(struct root *root, size_t largest, struct snapshot *snapshot);
