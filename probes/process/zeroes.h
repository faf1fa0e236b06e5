/* How much of the memory in THPs holds only zeroes, by sampling. Only resident pages are read, and
 * their contents are counted and dropped. */
#pragma once

#include "lib/stats.h"
#include "probes/process/process.h"

/* A mapping that holds THPs. */
struct huge_span {
    const struct process *process;
    uint64_t start, end;
    double huge, base; /* its resident bytes */
    double weight;     /* the huge bytes that it stands for, with shared pages counted once */
    bool asks_for_thp;
};

/* In bytes, and NAN unless measured.
 *
 * A page of zeroes looks the same whether the program wrote them or never touched it. Two signs
 * speak for a program that touched its memory on purpose: the mapping asks for THPs, and the whole
 * THP is zero. Zeroes with neither sign are waste, and those with one are in doubt. */
struct zeroes {
    struct interval zero;
    double waste;
    double asked_sparse;  /* beside data, in a mapping that asks */
    double unasked_blank; /* in THPs that are all zero, in a mapping that does not */
};
#define NO_ZEROES ((struct zeroes){ NO_INTERVAL, NAN, NAN, NAN })

/* The spans of one process must be next to each other. THPs of a size below `pmd_size` are known by
 * their frames. Returns a negative errno, with the cause in
 * root->error, if no page could be read. */
int zeroes_measure(struct root *root, const struct huge_span *spans, size_t count,
                   uint64_t thp_size, uint64_t pmd_size, uint64_t seed, struct zeroes *zeroes);
