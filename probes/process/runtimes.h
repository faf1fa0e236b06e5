/* The table of runtimes: what manages a program's memory, and so decides how it asks for huge pages
 * and how it refuses them. */
#pragma once

#include "probes/process/smaps.h"

/* A process has the last one whose sign it shows. */
enum runtime_id {
    RUNTIME_UNKNOWN,
    RUNTIME_OLD_GLIBC,
    RUNTIME_GLIBC,
    RUNTIME_PYTHON,
    RUNTIME_TCMALLOC,
    RUNTIME_MIMALLOC,
    RUNTIME_JEMALLOC,
    RUNTIME_OLD_GO,
    RUNTIME_GO,
    RUNTIME_HOTSPOT,
    RUNTIME_ZGC,
    RUNTIME_QEMU,
    RUNTIME_MARIADB,
    RUNTIME_POSTGRESQL,
    RUNTIME_REDIS,
    RUNTIME_COUNT
};

#define MAX_VARIABLES 2

extern const struct runtime {
    const char *name;  /* public, in JSON; NULL for the unknown one */
    const char *title; /* for a sentence: "the JVM" */

    /* Its signs: the start of a process's name, and a part of a mapped file's. */
    const char *programs[4], *mapped;

    /* NAME=VALUE for its environment, ending with NULL. A list is empty if it has no such switch.
     * Every program can be denied THPs from outside, by PR_SET_THP_DISABLE. */
    const char *ask_thp[MAX_VARIABLES + 1], *ask_hugetlb[MAX_VARIABLES + 1];
    const char *refuse_thp[MAX_VARIABLES + 1];
    const char *switch_name; /* of ask_thp, for a table */
    const char *joiner;      /* between the options in one variable; NULL if it holds one */

    /* Lines for its own configuration, or NULL: to use a hugetlb pool, not to use it, and to stop
     * disabling THPs for itself. */
    const char *configuration, *use_pool, *leave_pool, *allow_thp;

    bool needs_hugetlbfs; /* at HUGETLBFS, for ask_hugetlb; it has no way to ask for THPs */
    bool asks_by_itself;  /* with MADV_HUGEPAGE */
    bool reads_top_mode;  /* it does not ask while the top-level `enabled` is never */
    bool heap_is_shared;  /* so shmem_enabled governs it, and not `enabled` */
} runtime_table[RUNTIME_COUNT];

#define HUGETLBFS "/run/hugepages"
#define GLIBC_THP_TUNABLE "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"

/* What the mappings of one process show. Zero it first. */
struct runtime_signs {
    enum runtime_id runtime;
    bool has_data;
    uint64_t data_offset; /* of the first writable part of its executable */
    dev_t device;         /* that holds the executable */
};
void runtime_note_mapping(struct runtime_signs *signs, const struct mapping *mapping);

/* The runtime of a process whose mappings have all been noted. */
enum runtime_id runtime_identify(struct root *root, const struct process *process,
                                 const struct runtime_signs *signs);

/* The same from its `maps`. Returns a negative errno, and then leaves *runtime alone. */
int runtime_find(struct root *root, const struct process *process, enum runtime_id *runtime);

/* What the name of a process, which everyone may read, or of a program's file tells. */
enum runtime_id runtime_by_name(const char *name);
