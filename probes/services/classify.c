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

bool is_database_buffer(const struct mapping *mapping)
{
    return mapping->is_not_dumped || mapping->end - mapping->start > ARENA_SIZE;
}

/* The part of its addresses that aligned blocks of that size cover. */
static double aligned_bytes(const struct mapping *mapping, uint64_t size)
{
    const uint64_t start = roundup(mapping->start, size), end = mapping->end - mapping->end % size;

    return start < end ? (double)(end - start) : 0;
}

double mapping_fitting_share(const struct mapping *mapping, uint64_t size, uint64_t thp_size)
{
    const double covered = aligned_bytes(mapping, thp_size);
    const double left = (double)(mapping->end - mapping->start) - covered;

    return left > 0 ? (aligned_bytes(mapping, size) - covered) / left : 0;
}

/* Whether it is large enough for a THP, and lies where it can have none. A shared page must be
 * aligned in its file too. */
static bool lies_wrong(const struct mapping *mapping, enum memory_kind kind, uint64_t thp_size)
{
    return kind != MEMORY_DATA && mapping->end - mapping->start >= thp_size &&
           (aligned_bytes(mapping, thp_size) == 0 ||
            (!is_private_memory(kind) && (mapping->start - mapping->offset) % thp_size));
}

/* The base pages are taken to be spread evenly over what is not huge. */
static double bytes_too_small(const struct mapping *mapping, enum memory_kind kind,
                              const struct memory_use *use, uint64_t thp_size)
{
    const double size = (double)(mapping->end - mapping->start);
    double aligned = kind == MEMORY_DATA ? 0 : aligned_bytes(mapping, thp_size);

    if (lies_wrong(mapping, kind, thp_size))
        aligned = floor(size / (double)thp_size) * (double)thp_size;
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
    use.locked = mapping->is_locked ? use.resident : 0;
    use.mergeable = mapping->is_mergeable ? use.resident : 0;
    if (!thp_size) {
        use.base[BASE_POLICY] = use.resident - use.huge;
        return use;
    }
    use.base[BASE_TOO_SMALL] = bytes_too_small(mapping, kind, &use, thp_size);
    rest = use.resident - use.huge - use.base[BASE_TOO_SMALL];
    if (lies_wrong(mapping, kind, thp_size) && !is_private)
        use.unaligned = rest;

    /* The kernel aligns shared memory only where it may be huge, so where it may not, the setting
     * is at fault and not the address. */
    if (lies_wrong(mapping, kind, thp_size) && (is_private || grant != GRANT_NONE))
        use.base[BASE_MISALIGNED] = rest;
    else if (opt_out != OPT_OUTS)
        use.base[BASE_OPTED_OUT] = use.opted_out[opt_out] = rest;
    else if (grant == GRANT_NONE)
        use.base[BASE_POLICY] = rest;
    else if (grant == GRANT_ON_REQUEST && !mapping->asks_for_thp)
        use.base[BASE_NEVER_ASKED] = rest;
    else
        use.base[BASE_NOT_GIVEN] = rest;
    return use;
}
