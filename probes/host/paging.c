#include "probes/host/paging.h"

double pool_idle_pages(const struct hugetlb_pool *pool)
{
    double idle = pool->free - pool->reserved;

    /* The files are read one after the other, so they can disagree for a moment. */
    return isnan(idle + pool->pages) ? NAN : fmin(fmax(idle, 0), pool->pages);
}

double pool_persistent_pages(const struct hugetlb_pool *pool)
{
    return pool->pages - or_zero(pool->surplus);
}

static struct hugetlb_pool parse_default_pool(const char *meminfo)
{
    return (struct hugetlb_pool){ .page_size = find_real(meminfo, "Hugepagesize"),
                                  .pages = find_real(meminfo, "HugePages_Total"),
                                  .free = find_real(meminfo, "HugePages_Free"),
                                  .reserved = or_zero(find_real(meminfo, "HugePages_Rsvd")),
                                  .surplus = find_real(meminfo, "HugePages_Surp"),
                                  .overcommit = NAN };
}

struct host_paging host_paging_read(struct root *root)
{
    struct host_paging paging = { .page_size = (uint64_t)getpagesize(),
                                  .thp = thp_policy_read(root),
                                  .max_ptes_none = NAN };
    const char *meminfo = "";
    uint64_t count;
    char *text;

    if (*paging.thp.enabled)
        paging.thp_size = host_thp_size(root, paging.page_size);
    if (root_read_count(root, ROOT_ONCE, &count, "%s/khugepaged/max_ptes_none",
                        paging.thp.directory) == 0)
        paging.max_ptes_none = (double)count;
    if (root_read(root, ROOT_ONCE, &text, "proc/meminfo") == 0)
        meminfo = text;
    paging.pool = parse_default_pool(meminfo);
    paging.memory = find_real(meminfo, "MemTotal");
    paging.available = find_real(meminfo, "MemAvailable");
    return paging;
}
