#include "probes/measure/backing.h"

#include <sys/prctl.h>

#include "probes/host/thp_policy.h"

static uint64_t pool_count(struct root *root, uint64_t page_size, const char *file)
{
    uint64_t count = 0;

    root_read_count(root, ROOT_ONCE, &count, "%s/%s",
                    size_directory(HUGETLB_DIRECTORY, page_size).path, file);
    return count;
}

static int add(struct backings *backings, enum backing_kind kind, const char *name, uint64_t size)
{
    struct backing *backing;

    if (backings->count == MAX_BACKINGS)
        return -E2BIG;
    backing = &backings->backing[backings->count++];
    *backing = (struct backing){ .kind = kind, .page_size = size };
    FORMAT(backing->name, "%s", name);
    return 0;
}

static int add_pools(struct root *root, struct backings *backings)
{
    size_t before = backings->count;
    uint64_t default_size = 0;
    struct page_sizes sizes;
    int r = 0;

    host_page_sizes(root, ROOT_ONCE, HUGETLB_DIRECTORY, &sizes);
    for (size_t i = 0; r == 0 && i < sizes.count; i++)
        if (pool_count(root, sizes.bytes[i], "nr_hugepages") ||
            pool_count(root, sizes.bytes[i], "nr_overcommit_hugepages"))
            r = add(backings, BACKING_HUGETLB, "hugetlb", sizes.bytes[i]);
    if (r < 0 || backings->count > before)
        return r;
    root_find_count(root, "proc/meminfo", "Hugepagesize", &default_size);
    return add(backings, BACKING_HUGETLB, "hugetlb", default_size);
}

static int add_named(struct root *root, const struct host *host, struct backings *backings,
                     const char *name)
{
    const char *size_text = skip_prefix(name, "thp-") ?: skip_prefix(name, "hugetlb-");
    uint64_t size;

    if (streq(name, "base"))
        return add(backings, BACKING_BASE, name, host->page_size);
    if (streq(name, "thp"))
        return add(backings, BACKING_THP, name, host->thp_size);
    if (streq(name, "hugetlb"))
        return add_pools(root, backings);
    if (!size_text || parse_size(size_text, &size) < 0 || !powerof2(size) ||
        size <= host->page_size)
        return -EINVAL;
    if (skip_prefix(name, "hugetlb"))
        return add(backings, BACKING_HUGETLB, name, size);
    return add(backings, size == host->thp_size ? BACKING_THP : BACKING_MTHP, name, size);
}

int backings_parse(struct root *root, const struct host *host, const char *list, bool for_program,
                   struct backings *backings, char error[REASON_SIZE])
{
    CLEANUP(free_pointer) char *copy = check_alloc(strdup(list));
    char *rest = copy, *name = copy;
    int r = -EINVAL;

    backings->count = 0;
    for (char *next; (next = strtok_r(rest, ", ", &rest));) {
        name = next;
        for (char *c = name; *c; c++)
            *c = (char)(*c >= 'A' && *c <= 'Z' ? *c | 0x20 : *c);
        r = streq(name, "current") && for_program ? add(backings, BACKING_CURRENT, name, 0)
                                                  : add_named(root, host, backings, name);
        if (r < 0)
            break;
    }
    if (r == -E2BIG)
        snprintf(error, REASON_SIZE, "more than %d backings", MAX_BACKINGS);
    else if (r < 0)
        snprintf(error, REASON_SIZE,
                 "unknown backing \"%.40s\": use %sbase, thp, hugetlb, or one page size as in "
                 "thp-64k or hugetlb-1g",
                 name, for_program ? "current, " : "");
    return r;
}

static void check_thp(struct root *root, const struct backing *backing, char *reason)
{
    const struct thp_policy thp = thp_policy_read(root);
    struct word size = show_bytes((double)backing->page_size);
    bool small = backing->kind == BACKING_MTHP;
    struct thp_mode policy = thp_anon_mode(&thp, backing->page_size);

    if (!backing->page_size || !*policy.mode)
        snprintf(reason, REASON_SIZE, "this kernel has no THP");
    else if (small && !*thp_size_modes(&thp, backing->page_size)->enabled)
        snprintf(reason, REASON_SIZE, "this kernel has no %s THP", size.text);
    else if (streq(policy.mode, "never") && small)
        snprintf(reason, REASON_SIZE, "THP policy is never for %s pages", size.text);
    else if (streq(policy.mode, "never"))
        snprintf(reason, REASON_SIZE, "THP policy is never");
    else if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 1)
        snprintf(reason, REASON_SIZE, "THP is disabled for this process (PR_SET_THP_DISABLE)");
}

static void check_pool(struct root *root, const struct backing *backing, size_t bytes, char *reason)
{
    uint64_t page_size = backing->page_size, have, surplus, needed;
    struct word size = show_bytes((double)page_size);

    if (!page_size || !root_has(root, size_directory(HUGETLB_DIRECTORY, page_size).path)) {
        snprintf(reason, REASON_SIZE, "this host has no hugetlb pool of that page size");
        return;
    }
    have = pool_count(root, page_size, "free_hugepages");
    have -= MIN(have, pool_count(root, page_size, "resv_hugepages"));
    surplus = backing->fixed_pool ? 0 : pool_count(root, page_size, "nr_overcommit_hugepages");
    have += surplus - MIN(surplus, pool_count(root, page_size, "surplus_hugepages"));
    needed = howmany(bytes, page_size);
    if (have < needed)
        snprintf(reason, REASON_SIZE, "the hugetlb pool of %s pages is %s: %s free, %s needed",
                 size.text, have ? "too small" : "empty", show_count(have).text,
                 show_count(needed).text);
}

bool backing_ruled_out(struct root *root, const struct backing *backing, size_t bytes,
                       char reason[REASON_SIZE])
{
    *reason = '\0';
    if (backing->kind == BACKING_HUGETLB)
        check_pool(root, backing, bytes, reason);
    else if (backing->kind == BACKING_THP || backing->kind == BACKING_MTHP)
        check_thp(root, backing, reason);
    return *reason;
}
