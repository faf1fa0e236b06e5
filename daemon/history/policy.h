/* Notices changes to the kernel settings that bear on huge pages. */
#pragma once

#include "probes/facts/facts.h"

struct policy_change {
    char setting[48], from[MODE_SIZE], to[MODE_SIZE];
};

/* The latest change of each setting seen so far. Zero-initialised is empty. */
struct policy_watch {
    struct policy_change *known;
    size_t count;
};

/* Calls `changed` for each setting that differs from when it was last readable. */
void policy_compare(struct policy_watch *watch, const struct facts *facts,
                    void (*changed)(void *data, const struct policy_change *change), void *data);
