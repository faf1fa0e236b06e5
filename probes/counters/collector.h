/* A collector reads one source into its record, and makes samples of that record. Its file defines
 * NAME_collector, which a row of probes/sources/sources.def names. */
#pragma once

#include "probes/counters/fields.h"

struct collector_options {
    bool every_thp_size; /* read the counts of unused THP sizes too */
    struct cgroup_choice cgroups;
    size_t process_count;
};

/* What one collector works with. */
struct collection {
    struct root *root;
    const struct collector_options *options;
    struct facts *facts;    /* with the records of the rows above its own */
    struct names *node_ids; /* see list_nodes */
    struct text lists[2];   /* the memory of its record's lists; emptied before each reading */
    struct text state;      /* see collection_state */
};

struct collector {
    /* Starts with a record that is unknown. Returns 0, or a negative errno with the cause in
     * root->error, and the record is then made unknown again. */
    int (*read)(struct collection *collection);

    /* Is called only if the last read succeeded. */
    void (*add_samples)(const struct collection *collection, struct snapshot *snapshot);

    size_t record_offset, record_size;

    /* For a source that is read off the loop: points the record at lists[0], after both have been
     * copied from the child. It has no other list, and the items hold no pointers. */
    void (*link_list)(struct collection *collection);
};

/* A collector's record_offset and record_size, for a member of struct facts. */
#define RECORD(member) offsetof(struct facts, member), sizeof(((struct facts *)NULL)->member)

/* Appends a zeroed item to a list, which may move. */
void *list_append(struct text *list, size_t size);
#define LIST_ITEMS(list) ((const void *)(list).data)
#define LIST_COUNT(list, type) ((list).length / sizeof(type))

/* At least `size` bytes that last from one reading to the next. They start as zeros, and may move
 * when more are asked for. */
void *collection_state(struct collection *collection, size_t size);

/* Fills *collection->node_ids, unless an earlier collector of this reading has. */
int list_nodes(struct collection *collection);

/* With vm.numa_stat=0 the kernel shows zeros where it has stopped counting allocations. */
bool numa_events_counted(struct root *root);

/* Adds to a sum that is unknown until its first term. */
static inline void add_known(double *sum, double term)
{
    *sum = isnan(*sum) ? term : *sum + term;
}

/* For a file that some kernels lack. */
static inline int optional(int r)
{
    return r == -ENOENT ? 0 : r;
}

/* A collector that found none of its files fails as the last one did. */
static inline int at_least_one(int found)
{
    return found ? MIN(found, 0) : -ENOENT;
}

/* The rest is for captures, which keep only the parts of these files that collectors use. */

/* Cuts the next memory option, such as "hugepages=64", out of a kernel command line. No other
 * option, and no argument of init, is ever returned. NULL at the end. */
char *next_memory_option(char **rest);

#define KTHREAD_LIST "proc/2/task/2/children"

/* Whether this content of a /proc/PID/stat is that of a thread whose time is collected. */
bool is_watched_kthread(const char *stat);
