/* What a host is made of: the facts that shape its numbers and do not change while it runs. */
#pragma once

#include "lib/parse.h"
#include "probes/host/root.h"

#define NODE_DIRECTORY "sys/devices/system/node"
#define CPU_DIRECTORY "sys/devices/system/cpu"
#define THP_DIRECTORY "sys/kernel/mm/transparent_hugepage"
#define HUGETLB_DIRECTORY "sys/kernel/mm/hugepages"
#define MAX_NODES 1024

/* What the host does not tell is 0 or empty. */
struct host {
    char kernel[96], cpu_model[96];
    uint64_t page_size, thp_size;
};

void host_read(struct root *root, struct host *host);

/* The largest THP size, or 0. */
uint64_t host_thp_size(struct root *root, uint64_t page_size);

/* RHEL 6 has its own name for it. */
const char *thp_directory(struct root *root);

/* The sizes of the caches for data, by level, and of the last level. */
#define CACHE_LEVELS 4
uint64_t host_caches(struct root *root, uint64_t sizes[CACHE_LEVELS]);

/* Lists the ids of the NUMA nodes, which can have gaps. */
int host_nodes(struct root *root, struct names *ids);

/* Lists the sizes in bytes of a directory's hugepages-NkB entries, smallest first. */
#define MAX_PAGE_SIZES 32
struct page_sizes {
    uint64_t bytes[MAX_PAGE_SIZES];
    size_t count;
};
int host_page_sizes(struct root *root, enum root_caching caching, const char *directory,
                    struct page_sizes *sizes);

/* The path of one such entry. */
struct directory {
    char path[128];
};
struct directory size_directory(const char *parent, uint64_t bytes);
