#include "probes/services/classify.h"

#define LARGEST_GUARD (256 * KIB)
#define ARENA_SIZE (64 * MIB)

static bool is_anonymous(const struct mapping *mapping)
{
    return !mapping->is_shared && (!mapping->inode || streq(mapping->name, "/dev/zero"));
}

static bool is_guard(const struct mapping *mapping)
{
    return !mapping->inode && !mapping->is_writable && mapping->end - mapping->start > 0 &&
           mapping->end - mapping->start <= LARGEST_GUARD;
}

enum memory_kind mapping_kind(const struct mapping *mapping, const struct mapping *before,
                              uint64_t page_size)
{
    const char *name = mapping->name;

    if (mapping->page_size > (double)page_size)
        return MEMORY_HUGETLB;
    if (mapping->is_shared)
        return skip_prefix(name, "/SYSV") ? MEMORY_SYSV
               : skip_prefix(name, "/memfd:") || skip_prefix(name, "/dev/zero") ||
                       skip_prefix(name, "[anon_shmem:")
                   ? MEMORY_SHARED
                   : MEMORY_TMPFS;
    if (!is_anonymous(mapping))
        return MEMORY_DATA;
    if (streq(name, "[heap]"))
        return MEMORY_HEAP;
    /* A thread's stack has no name, and lies right above its guard. */
    return skip_prefix(name, "[stack") ||
                   (is_guard(before) && before->end == mapping->start &&
                    mapping->end - mapping->start < ARENA_SIZE && mapping->start % ARENA_SIZE)
               ? MEMORY_STACK
               : MEMORY_ANON;
}

/* Each is aligned to its full size, of which the unused end has no access rights. */
bool is_thread_arena(const struct mapping *mapping, const struct mapping *after)
{
    return !mapping->inode && mapping->start % ARENA_SIZE == 0 &&
           (mapping->end % ARENA_SIZE == 0 ||
            (after->start == mapping->end && !after->inode && !after->is_writable &&
             after->end % ARENA_SIZE == 0));
}

/* The part of it in which a THP could be mapped. */
static double aligned_bytes(const struct mapping *mapping, enum memory_kind kind, uint64_t thp_size)
{
    uint64_t start = roundup(mapping->start, thp_size), end = mapping->end / thp_size * thp_size;

    if (kind == MEMORY_DATA || start >= end ||
        (!is_private_memory(kind) && (mapping->start - mapping->offset) % thp_size))
        return 0;
    return (double)(end - start);
}

/* The base pages are taken to be spread evenly over what is not huge. The kernel aligns shared
 * memory only where it may be huge, so then the setting is at fault and not the address. */
static double bytes_too_small(const struct mapping *mapping, enum memory_kind kind,
                              enum thp_grant grant, const struct memory_use *use, uint64_t thp_size)
{
    double size = (double)(mapping->end - mapping->start);
    double aligned = !is_private_memory(kind) && grant == GRANT_NONE
                         ? floor(size / (double)thp_size) * (double)thp_size
                         : aligned_bytes(mapping, kind, thp_size);

    return size > use->huge
               ? (use->resident - use->huge) * fmin(1, (size - aligned) / (size - use->huge))
               : 0;
}

/* OPT_OUTS if there is none. The kernel shows the second only by calling a mapping ineligible. */
static enum opt_out find_opt_out(const struct mapping *mapping, enum memory_kind kind,
                                 enum thp_grant grant, bool process_opted_out)
{
    if (process_opted_out)
        return OPT_OUT_PROCESS;
    if (mapping->refuses_thp)
        return OPT_OUT_MAPPING;
    return grant == GRANT_ALWAYS && mapping->is_ineligible && !mapping->asks_for_thp &&
                   is_private_memory(kind) && !mapping->inode
               ? OPT_OUT_EXCEPT_ADVISED
               : OPT_OUTS;
}

struct memory_use mapping_use(const struct mapping *mapping, enum memory_kind kind,
                              enum thp_grant grant, bool process_opted_out, uint64_t thp_size)
{
    const struct smaps_sizes *sizes = &mapping->sizes;
    bool is_private = is_private_memory(kind);
    struct memory_use use = { or_zero(is_private ? sizes->anon : sizes->resident) };
    enum opt_out opt_out = find_opt_out(mapping, kind, grant, process_opted_out);
    double rest;

    use.huge = fmin(use.resident, or_zero(is_private ? sizes->thp_anon : sizes->thp_shmem));
    use.asking = mapping->asks_for_thp ? use.resident : 0;
    if (!thp_size) {
        use.base[BASE_POLICY] = use.resident - use.huge;
        return use;
    }
    use.base[BASE_TOO_SMALL] = bytes_too_small(mapping, kind, grant, &use, thp_size);
    rest = use.resident - use.huge - use.base[BASE_TOO_SMALL];
    if (opt_out != OPT_OUTS)
        use.base[BASE_OPTED_OUT] = use.opted_out[opt_out] = rest;
    else if (grant == GRANT_NONE)
        use.base[BASE_POLICY] = rest;
    else if (grant == GRANT_ON_REQUEST && !mapping->asks_for_thp)
        use.base[BASE_NEVER_ASKED] = rest;
    else
        use.base[BASE_NOT_GIVEN] = rest;
    return use;
}
