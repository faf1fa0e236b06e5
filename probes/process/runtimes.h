/* The table of runtimes: what manages a program's memory, and so decides how it asks for huge pages
 * and how it refuses them. */
#pragma once

#include "lib/base.h"

enum runtime_id {
    RUNTIME_UNKNOWN,
    RUNTIME_OLD_GLIBC,
    RUNTIME_GLIBC,
    RUNTIME_MUSL,
    RUNTIME_PYTHON,
    RUNTIME_FREE_THREADED_PYTHON,
    RUNTIME_TCMALLOC,
    RUNTIME_GOOGLE_TCMALLOC,
    RUNTIME_MIMALLOC,
    RUNTIME_JEMALLOC,
    RUNTIME_OLD_GO,
    RUNTIME_GO,
    RUNTIME_NODE,
    RUNTIME_HOTSPOT,
    RUNTIME_ZGC,
    RUNTIME_QEMU,
    RUNTIME_MYSQL,
    RUNTIME_MARIADB,
    RUNTIME_MONGODB,
    RUNTIME_POSTGRESQL,
    RUNTIME_REDIS,
    RUNTIME_COUNT
};

/* A scale: of the runtimes whose signs a process shows, the highest manages its memory. */
enum runtime_level {
    LEVEL_NONE,
    LEVEL_C_LIBRARY,
    LEVEL_INTERPRETER, /* takes its large objects from malloc */
    LEVEL_INTERPRETER_VARIANT,
    LEVEL_ALLOCATOR, /* replaces malloc */
    LEVEL_OWN_HEAP,
    LEVEL_OWN_HEAP_VARIANT,
    LEVEL_APPLICATION,
    LEVEL_APPLICATION_VARIANT
};

/* An option in an environment variable. Of several with the same key, the last one counts. */
struct variable {
    const char *name, *option;
    const char *joiner; /* between its options; NULL if it holds just one */
    const char *key;
};

#define MAX_VARIABLES 2
#define FOR_EACH_VARIABLE(each, list)                                                              \
    for (const struct variable *(each) = (list); (each) < (list) + MAX_VARIABLES && (each)->name;  \
         (each)++)

/* A setting of the program's own: a line for its configuration, or else these arguments. */
struct own_setting {
    const char *line, *arguments[3];
};

extern const struct runtime {
    const char *name;  /* public, in JSON */
    const char *title; /* for a sentence: "the JVM" */
    enum runtime_level level;

    /* Its signs: the start of a process's name, patterns for a file that it maps, and a text among
     * the constants of a program that has it linked in. */
    const char *programs[4], *mapped[3], *linked;

    /* Every program can also be denied THPs from outside, by PR_SET_THP_DISABLE. */
    struct variable ask_thp[MAX_VARIABLES], ask_hugetlb[MAX_VARIABLES], refuse_thp[MAX_VARIABLES];

    /* To use a hugetlb pool, not to use it, and to stop disabling THPs for itself. */
    const char *configuration; /* where their lines go */
    struct own_setting use_pool, leave_pool, allow_thp;
    const char *pool_argument; /* which takes "on" or "off" after it */

    /* Sentences for an operator, or NULL. */
    const char *no_switch;    /* why it cannot ask for THPs */
    const char *if_no_effect; /* what to try if its switch is set, and does nothing */
    const char *cost;         /* what THPs cost this program in particular */

    bool needs_hugetlbfs; /* at HUGETLBFS, for ask_hugetlb; it has no way to ask for THPs */
    bool asks_by_itself;  /* with MADV_HUGEPAGE */
    bool reads_top_mode;  /* it does not ask while the top-level `enabled` is never */
    bool heap_is_shared;  /* so shmem_enabled governs it, and not `enabled` */
    bool clears_heap;     /* it writes zeroes to all that it allocates */
    bool takes_pool_too;  /* with ask_thp it first takes what it can from a hugetlb pool */
} runtime_table[RUNTIME_COUNT];

#define HUGETLBFS "/run/hugepages"

/* Whether its switch is that of glibc's malloc. */
bool runtime_uses_glibc_switch(enum runtime_id id);

/* What the name of a process, which everyone may read, or of a program's file tells. */
enum runtime_id runtime_by_name(const char *name);

/* Whether the option counts in that value of its variable, which may be NULL. */
bool variable_has_option(const struct variable *variable, const char *value);

/* That value with the option added. Free it. */
char *variable_merge(const struct variable *variable, const char *value);
