/* Anonymous memory on one backing, and what the kernel really backed it with. */
#pragma once

#include "probes/measure/backing.h"

struct buffer {
    const struct backing *backing;
    char *data;
    size_t size;    /* whole pages of the backing */
    size_t touched; /* how much, from the start, its user has written */
    char *mapping;  /* with guard pages, which keep neighbours out of its smaps entry */
    size_t mapping_size;
    uint64_t faults_before; /* the per-size THP counter when it was mapped */
};

/* Maps untouched memory, local to whoever touches it. A hugetlb buffer is first tried out, so that
 * a cgroup or node that cannot supply the pages gives -EFAULT here, and not SIGBUS later. */
int buffer_map(struct buffer *buffer, struct root *root, const struct backing *backing,
               size_t size);

/* Gives back every page from `offset` on, leaving untouched memory at the same address. */
int buffer_refresh(struct buffer *buffer, struct root *root, size_t offset);

/* Gives back these pages alone, for a user that touches them again at once. */
int buffer_discard(struct buffer *buffer, size_t offset, size_t length);

void buffer_unmap(struct buffer *buffer);

/* Writes to each base page of the range. */
void buffer_touch(struct buffer *buffer, size_t offset, size_t length);

/* The share of the touched part that is on this node, from a sample of its pages. NAN if the kernel
 * does not tell. */
double buffer_share_on_node(const struct buffer *buffer, int node);

/* The share of the touched part that is huge. NAN if the kernel does not tell. */
double buffer_huge_ratio(const struct buffer *buffer, struct root *root);
