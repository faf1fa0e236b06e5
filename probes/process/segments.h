/* The shared memory segments of System V. */
#pragma once

#include "probes/host/root.h"

struct segment {
    double size, resident; /* bytes */
    bool attached;
};

typedef void segment_handler(void *data, const struct segment *segment);

/* Returns a negative errno, with the cause in root->error. */
int segments_read(struct root *root, segment_handler *handler, void *data);
