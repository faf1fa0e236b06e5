/* How a trial tells a daemon what it is moving, so that no rule blames the service for it.
 *
 * A mark is an abstract socket. It leaves no file behind, ends with the trial, and the kernel tells
 * who made it: only root's counts. */
#pragma once

#include "lib/base.h"

enum marked_kind {
    MARKED_PROCESS, /* by its pid */
    MARKED_CGROUP   /* by the inode of its directory */
};

/* Returns a descriptor that holds the mark until it is closed, or a negative errno: -EADDRINUSE if
 * another trial has made it. */
int trial_mark(enum marked_kind kind, uint64_t id);

bool is_under_trial(enum marked_kind kind, uint64_t id);
