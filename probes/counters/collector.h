/* A collector reads one source into its record in struct facts, and adds the samples that follow
 * from it. Its file defines NAME_collector, for the row NAME of probes/sources/sources.def. */
#pragma once

#include "probes/facts/facts.h"
#include "probes/services/inspect.h"

struct collector_options {
    bool every_thp_size; /* read the counts of unused THP sizes too */
    struct cgroup_choice cgroups;
    size_t process_count;
    struct service_limits services;
    const char *pod_links; /* the directory */
};

/* What one collector works with. A reading starts with an unknown record, and empty samples and
 * lists. */
struct collection {
    struct root *root;
    const struct collector_options *options;
    struct facts *facts; /* has the records of the rows above its own */
    struct snapshot samples;
    struct text lists[2]; /* the memory of the record's lists */
    void *state;          /* lasts from one reading to the next, and is freed at the end */
};

struct collector {
    /* Returns a negative errno with the cause in root->error. The reading is then dropped. */
    int (*read)(struct collection *collection);
    size_t record_offset, record_size; /* RECORD(member), or 0 if nothing reads a record */

    /* A source that is read off the loop sends its record and lists[0], whose items hold no
     * pointers. This then points the record at the list, and adds the samples. */
    void (*finish)(struct collection *collection);
};

#define RECORD(member) offsetof(struct facts, member), sizeof(((struct facts *)NULL)->member)

/* Appends a zeroed item to a list, which may move. */
static inline void *list_append(struct text *list, size_t size)
{
    void *item = memset(text_room(list, size), 0, size);

    list->length += size;
    return item;
}

/* The pointer and the count, for a record's initialiser. */
#define LIST_ITEMS(list, type) (type *)(list).data, (list).length / sizeof(type)

/* For a file that some kernels lack. */
static inline int optional(int r)
{
    return r == -ENOENT ? 0 : r;
}

/* With vm.numa_stat=0 the kernel shows zeros where it has stopped counting allocations. */
bool numa_events_counted(struct root *root);

/* Cuts the next memory option, such as "hugepages=64", out of a kernel command line. No other
 * option, and no argument of init, is ever returned. NULL at the end. */
char *next_memory_option(char **rest);

#define KTHREAD_LIST "proc/2/task/2/children"

/* Whether this content of a /proc/PID/stat is that of a thread whose time is collected. */
bool is_watched_kthread(const char *stat);
