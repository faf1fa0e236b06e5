/* The parser of a process's smaps, smaps_rollup and maps. Reading them needs the right to trace the
 * process, and takes its mmap lock. The first two also walk its page tables.
 * A function that fails returns a negative errno, and leaves the cause in root->error. */
#pragma once

#include "probes/process/process.h"

/* In bytes. A size whose line is missing is NAN. */
struct smaps_sizes {
    double resident, pss; /* without hugetlb pages */
    double anon;
    double pss_anon, pss_shmem; /* its share of what others map too; only in a rollup, from 5.3 */
    double thp_anon, thp_shmem, thp_file;
    double private_hugetlb, shared_hugetlb;
};

struct mapping {
    uint64_t start, end;
    uint64_t offset, inode; /* of its file */
    dev_t device;           /* 0 if it has no file */
    bool is_writable, is_executable, is_shared;

    /* From smaps alone. */
    bool asks_for_thp, refuses_thp;     /* by MADV_HUGEPAGE and MADV_NOHUGEPAGE */
    bool is_locked, is_locked_on_fault; /* with the second, only what is touched is resident */
    bool has_userfaults, is_not_dumped; /* by userfaultfd, and by MADV_DONTDUMP */
    bool is_mergeable;                  /* by KSM */
    bool is_ineligible; /* for THPs of every size, by the kernel's own word (from 5.0) */

    const char *name; /* a path, "[heap]" or empty; not cleaned */
    double page_size; /* above the base size for hugetlb only */
    struct smaps_sizes sizes;
};

/* Must not read from the root, or keep the name. */
typedef int mapping_handler(void *data, const struct mapping *mapping);

/* Streams the mappings of one of the three files. The handler's first result other than 0 ends the
 * stream, and is returned. A process that has no memory gives -ESRCH. */
int smaps_read(struct root *root, pid_t pid, const char *file, mapping_handler *handler,
               void *data);

/* The sum of all mappings. Gives -ESRCH if the process has ended, even if another has its pid. */
int smaps_read_total(struct root *root, const struct process *process, struct smaps_sizes *total);
