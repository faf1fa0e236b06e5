#include "probes/services/mappings.h"

#include <inttypes.h>

#include "probes/services/classify.h"

/* A smaller mapping of a runtime that clears its heap is taken for a stack, or for malloc's. */
#define SMALLEST_HEAP (16 * MIB)

struct shared_mapping {
    const struct group_member *member;
    enum memory_kind kind;
    struct mapping mapping; /* without its name */
};

/* While one process is read. */
struct mapping_walk {
    struct mapping_sum *sum;
    const struct group_member *member;
    struct private_sum private;
    struct mapping before;
    struct runtime_signs signs;
    struct program_text text;
    bool is_largest; /* of its service, so the two above are wanted */
};

struct mapping_sum mapping_sum_new(struct root *root, const struct host_paging *paging,
                                   const struct smaller_thps *smaller, size_t processes)
{
    return (struct mapping_sum){
        .root = root,
        .paging = paging,
        .has_several_processes = processes > 1,
        .anon_grant = thp_grant(thp_anon_mode(&paging->thp, paging->thp_size).mode),
        .smaller = smaller,
    };
}

void mapping_sum_free(struct mapping_sum *sum)
{
    free(sum->shared);
    free(sum->span);
    free(sum->mounts.mount);
}

static double whole_huge_pages(const struct host_paging *paging, double bytes)
{
    double size = paging->pool.page_size > 0 ? paging->pool.page_size : (double)paging->thp_size;

    return size > 0 && bytes >= size ? ceil(bytes / size) * size : 0;
}

static void add_span(struct mapping_sum *sum, const struct group_member *member,
                     const struct mapping *mapping, enum memory_kind kind,
                     const struct memory_use *use, double scale)
{
    const bool is_private = is_private_memory(kind);
    const double base = use->resident - use->huge;
    const struct memory_span span = {
        .process = &member->process,
        .start = mapping->start,
        .end = mapping->end,
        .huge = use->huge,
        .base = base,
        .scale = scale,
        .is_shared = !is_private,
        .is_forked = mapping->sizes.pss < mapping->sizes.resident,
        .asks_for_thp = mapping->asks_for_thp,
        .is_locked = mapping->is_locked && !mapping->is_locked_on_fault,
        .is_cleared = kind != MEMORY_STACK && mapping->end - mapping->start >= SMALLEST_HEAP,
        .may_be_smaller = base > 0 && kind != MEMORY_DATA && !mapping->refuses_thp &&
                          (is_private ? sum->smaller->anon_sizes : sum->smaller->shared_sizes),
        .may_be_split = is_private && use->base[BASE_NOT_GIVEN] >= (double)sum->paging->thp_size,
        .kind = kind,
        .reason = main_reason(use),
    };

    if (span.huge > 0 || span.may_be_smaller || span.may_be_split)
        *APPEND(sum->span, sum->span_count) = span;
}

static void add_fitting(struct private_sum *private, const struct host_paging *paging,
                        const struct mapping *mapping, double too_small)
{
    for (size_t order = 1; order < MAX_PAGE_ORDERS && paging->page_size << order < paging->thp_size;
         order++)
    private->fitting[order] +=
        too_small * mapping_fitting_share(mapping, paging->page_size << order, paging->thp_size);
}

static void add_private(struct mapping_walk *walk, const struct mapping *mapping,
                        enum memory_kind kind)
{
    struct mapping_sum *sum = walk->sum;
    struct private_sum *private = &walk->private;
    struct memory_use use = mapping_use(mapping, kind, sum->anon_grant,
                                        walk->member->memory.thp_disabled, sum->paging->thp_size);
    /* After a fork, parent and child map the same pages. */
    double weight = sum->has_several_processes ? fmin(1, mapping->sizes.pss / use.resident) : 1;
    double mapped = mapping->is_writable
                        ? whole_huge_pages(sum->paging, (double)(mapping->end - mapping->start))
                        : 0;

    memory_use_add(&private->use[kind], &use, weight);
    add_span(sum, walk->member, mapping, kind, &use, weight);
    private->mapped[kind] += mapped;
    if (kind != MEMORY_ANON)
        return;
    if (use.base[BASE_TOO_SMALL] > 0 && !mapping->refuses_thp)
        add_fitting(private, sum->paging, mapping, use.base[BASE_TOO_SMALL] * weight);
    if (is_database_buffer(mapping))
        *(mapping->is_not_dumped ? &private->undumped_buffers : &private->other_buffers) += mapped;
}

static int add_mapping(void *data, const struct mapping *mapping)
{
    struct mapping_walk *walk = data;
    struct mapping_sum *sum = walk->sum;
    enum memory_kind kind = mapping_kind(mapping, &walk->before, sum->paging->page_size);

    if (walk->is_largest) {
        runtime_note_mapping(&walk->signs, mapping);
        program_text_add(&walk->text, mapping, sum->paging->thp_size);
    }
    if (is_thread_arena(&walk->before, mapping))
        walk->private.arenas += or_zero(walk->before.sizes.anon);
    walk->before = *mapping;
    walk->before.name = "";
    if (is_private_memory(kind))
        add_private(walk, mapping, kind);
    else
        *APPEND(sum->shared, sum->shared_count) =
            (struct shared_mapping){ walk->member, kind, walk->before };
    return 0;
}

int mapping_sum_add(struct mapping_sum *sum, const struct group_member *member,
                    struct service *service)
{
    struct mapping_walk walk = { sum, member, sum->private, .is_largest = service };
    const struct process *process = &member->process;
    size_t shared_count = sum->shared_count, span_count = sum->span_count;
    int r = smaps_read(sum->root, process->pid, "smaps", add_mapping, &walk);
    struct runtime_match runtime = { 0 };

    if (r == 0 && service)
        runtime = runtime_identify(sum->root, process, &walk.signs);
    if (!process_is_unchanged(sum->root, process))
        r = -ESRCH;
    if (r < 0) {
        sum->shared_count = shared_count;
        sum->span_count = span_count;
        return r;
    }
    if (service) {
        service->runtime = runtime;
        service->text = walk.text;
    }
    sum->private = walk.private;
    return 0;
}

static int compare_objects(const struct shared_mapping *a, const struct shared_mapping *b)
{
    return ((int)a->kind - (int)b->kind)
               ?: (a->mapping.device > b->mapping.device) - (a->mapping.device < b->mapping.device)
               ?: (a->mapping.inode > b->mapping.inode) - (a->mapping.inode < b->mapping.inode);
}

static int by_object_and_offset(const void *a, const void *b)
{
    const struct shared_mapping *left = a, *right = b;

    return compare_objects(left, right)
               ?: (left->mapping.offset > right->mapping.offset) -
                      (left->mapping.offset < right->mapping.offset);
}

/* The mappings of one file or segment, by rising offset. */
struct shared_object {
    const struct shared_mapping *first, *end;
    double size; /* of the parts of it that are mapped */
};

static struct shared_object next_object(const struct shared_mapping *first,
                                        const struct shared_mapping *last)
{
    struct shared_object object = { first, first };
    uint64_t covered = 0;

    for (; object.end < last && !compare_objects(first, object.end); object.end++) {
        const struct mapping *mapping = &object.end->mapping;
        uint64_t end = mapping->offset + mapping->end - mapping->start;

        object.size += (double)(MAX(end, covered) - MAX(mapping->offset, covered));
        covered = MAX(end, covered);
    }
    return object;
}

/* Pages stay in an object when the process that touched them has ended, as a database's backends
 * do. Its file tells of them, to root alone. NAN unless it is mapped whole. */
static double allocated_bytes(struct root *root, const struct shared_object *object)
{
    const struct mapping *mapping = &object->first->mapping;
    char path[128];
    struct stat file;

    FORMAT(path, "proc/%d/map_files/%" PRIx64 "-%" PRIx64, object->first->member->process.pid,
           mapping->start, mapping->end);
    if (!mapping->is_shared || object->size < MIB || root_stat(root, path, &file) < 0 ||
        file.st_ino != mapping->inode || (double)file.st_size > object->size)
        return NAN;
    return fmin(object->size, (double)file.st_blocks * 512);
}

static void add_hugetlb(struct mapping_sum *sum, const struct shared_object *object,
                        struct service *service)
{
    struct memory_use *use = &service->use[MEMORY_HUGETLB];
    double private = 0, shared = 0, bytes;

    for (const struct shared_mapping *at = object->first; at < object->end; at++) {
        private += or_zero(at->mapping.sizes.private_hugetlb);
        shared = fmax(shared, at->mapping.sizes.shared_hugetlb);
    }
    bytes = private + shared;
    if (object->first->mapping.is_shared)
        bytes = fmax(fmin(bytes, object->size), allocated_bytes(sum->root, object));
    use->resident += bytes;
    use->huge += bytes;
    service->mapped[MEMORY_HUGETLB] += object->size;
    size_shares_add(&sum->hugetlb, (uint64_t)object->first->mapping.page_size,
                    (struct interval){ bytes, bytes, bytes });
}

/* Each mapping counts by its process's share of the pages. Returns the object's resident bytes. */
static double add_shared(struct mapping_sum *sum, const struct shared_object *object,
                         const struct tmpfs_mount *mount, double factor, struct service *service)
{
    enum memory_kind kind = object->first->kind;
    enum thp_grant grant =
        thp_grant(memory_kind_mode(&sum->paging->thp, sum->paging->thp_size, kind, mount).mode);
    double shares = 0, most = 0, bytes;

    for (const struct shared_mapping *at = object->first; at < object->end; at++) {
        shares += fmax(at->mapping.sizes.pss, 1);
        most = fmax(most, at->mapping.sizes.resident);
    }
    bytes = allocated_bytes(sum->root, object);
    bytes = most > 0 || bytes > 0
                ? fmax(most, isnan(bytes) ? fmin(shares * factor, object->size) : bytes)
                : 0;
    for (const struct shared_mapping *at = object->first; at < object->end; at++) {
        struct mapping mapping = at->mapping;
        struct memory_use use;
        double weight;

        mapping.sizes.resident = fmax(mapping.sizes.resident, 1);
        use = mapping_use(&mapping, kind, grant, at->member->memory.thp_disabled,
                          sum->paging->thp_size);
        weight = fmax(mapping.sizes.pss, 1) / use.resident * bytes / shares;
        memory_use_add(&service->use[kind], &use, weight);
        add_span(sum, at->member, &mapping, kind, &use, weight);
    }
    service->mapped[kind] += whole_huge_pages(sum->paging, object->size);
    return bytes;
}

static void add_objects(struct mapping_sum *sum, double factor, struct service *service)
{
    const struct shared_mapping *last = sum->shared + sum->shared_count;
    bool has_mounts = false;
    double most_in_mount = -1;

    qsort(sum->shared, sum->shared_count, sizeof *sum->shared, by_object_and_offset);
    for (struct shared_object object = { .end = sum->shared }; object.end < last;) {
        const struct tmpfs_mount *mount;
        double bytes;

        object = next_object(object.end, last);
        if (object.first->kind == MEMORY_HUGETLB) {
            add_hugetlb(sum, &object, service);
            continue;
        }
        if (object.first->kind == MEMORY_TMPFS && !has_mounts)
            has_mounts = tmpfs_mounts_read(
                             sum->root, process_directory(object.first->member->process.pid).text,
                             &sum->mounts) == 0;
        mount = tmpfs_mounts_find(&sum->mounts, object.first->mapping.device);
        if (object.first->kind == MEMORY_TMPFS && !mount)
            continue;
        bytes = add_shared(sum, &object, mount, factor, service);
        if (mount && bytes > most_in_mount) {
            most_in_mount = bytes;
            service->mount = *mount;
        }
    }
}

/* Whole bytes that still add up. */
static void round_use(struct memory_use *use)
{
    use->resident = use->huge = round(use->huge);
    for (size_t i = 0; i < BASE_REASONS; i++)
        use->resident += use->base[i] = round(use->base[i]);
}

static int by_process(const void *a, const void *b)
{
    return ((const struct memory_span *)a)->process->pid -
           ((const struct memory_span *)b)->process->pid;
}

/* InnoDB keeps its buffers out of core dumps. MariaDB first puts the caches of Aria and MyISAM into
 * the pool, which lie in one mapping now, and will each be rounded up. */
static double pooled_buffers(const struct mapping_sum *sum, const struct service *service)
{
    const double undumped = sum->private.undumped_buffers, others = sum->private.other_buffers;

    if (service->runtime.id == RUNTIME_MARIADB && others > 0)
        return undumped + others + 3 * or_zero(sum->paging->pool.page_size);
    return undumped > 0 ? undumped : others;
}

void mapping_sum_finish(struct mapping_sum *sum, double private_factor, double shared_factor,
                        struct service *service)
{
    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        if (!is_private_memory(kind))
            continue;
        memory_use_add(&service->use[kind], &sum->private.use[kind], private_factor);
        service->mapped[kind] = sum->private.mapped[kind];
    }
    service->arenas = sum->private.arenas * private_factor;
    service->buffers = pooled_buffers(sum, service);
    for (size_t order = 0; order < MAX_PAGE_ORDERS; order++)
        service->fitting[order] = sum->private.fitting[order] * private_factor;
    for (size_t i = 0; i < sum->span_count; i++)
        sum->span[i].scale *= private_factor;
    if (sum->shared_count)
        add_objects(sum, shared_factor, service);
    for (size_t i = 0; i < sum->span_count; i++)
        sum->span[i].is_cleared &= service_runtime(service)->clears_heap;
    if (sum->span_count)
        qsort(sum->span, sum->span_count, sizeof *sum->span, by_process);

    service->has_reasons = service->has_mappings = true;
    service->anon = service->shared = service->huge = 0;
    service->hugetlb = service->use[MEMORY_HUGETLB].resident;
    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        if (!follows_thp_policy(kind))
            continue;
        round_use(&service->use[kind]);
        *(is_private_memory(kind) ? &service->anon : &service->shared) +=
            service->use[kind].resident;
        service->huge += service->use[kind].huge;
    }
}
