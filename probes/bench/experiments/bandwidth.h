/* A case that streams through up to three arrays: shared by memcpy and stream. */
#pragma once

#include "probes/bench/experiments/vector.h"
#include "probes/bench/paired.h"

struct bandwidth {
    const char *name;
    enum operation operation;
    size_t array;   /* bytes of each array; b comes first, then a, then c if there are three */
    size_t arrays;  /* how many the working set has */
    double counted; /* bytes counted for each byte of an array */
    void *(*copy)(void *to, const void *from, size_t bytes); /* used in place of a vector kernel */
    size_t least_slice; /* the shortest call that still measures the same thing */
    bool nontemporal;   /* even where the arrays fit in the cache */
    bool zero_source;   /* b is memory that was never written */
};

/* Fills the contenders, writes the arrays and tunes the kernel as far as needed, and runs the case.
 * *written counts the places where b and c already hold their values. Returns session_continues().
 */
bool bandwidth_run(struct session *session, const struct bandwidth *bandwidth, size_t *written);

/* Gives a source array its values, and tells whether a copy of it has them. */
void bandwidth_write_source(double *b, size_t bytes);
bool bandwidth_is_copy(const double *a, size_t from, size_t bytes);
