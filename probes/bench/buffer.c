#include "probes/bench/buffer.h"

#include <numaif.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "probes/process/smaps.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static int small_thp_faults(const struct buffer *buffer, struct root *root, uint64_t *count)
{
    return root_read_count(root, ROOT_ONCE, count, "%s/stats/anon_fault_alloc",
                           size_directory(thp_directory(root), buffer->backing->page_size).path);
}

/* A fault takes the largest enabled THP that fits its mapping. A harmless flag on every other
 * page cuts the range into mappings that fit only the wanted size, and keeps khugepaged out. */
static int limit_thp_size(char *start, size_t length, size_t page_size)
{
    for (size_t at = 0; at < length; at += 2 * page_size)
        if (madvise(start + at, page_size, MADV_DONTDUMP) < 0)
            return -EMLINK;
    return 0;
}

static int remap(const struct backing *backing, char *start, size_t length)
{
    int flags = ANONYMOUS | MAP_FIXED;

    if (backing->kind == BACKING_HUGETLB) {
        /* The old pages must be back in the pool before the new mapping reserves its own. */
        if (mmap(start, length, PROT_NONE, flags, -1, 0) == MAP_FAILED)
            return -errno;
        flags |= MAP_HUGETLB | __builtin_ctzll(backing->page_size) << MAP_HUGE_SHIFT;
    }
    if (mmap(start, length, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED)
        return -errno;

    /* Preferring no node means the local one; libnuma 2.0.12 has no MPOL_LOCAL for that.
     * An explicit policy overrides an inherited one and keeps NUMA balancing away. Where it is
     * refused, as under seccomp, the default is local too. */
    mbind(start, length, MPOL_PREFERRED, NULL, 0, 0);
    madvise(start, length, MADV_DONTFORK);

    /* Advice comes before the first touch: under "always" that touch would map a huge page.
     * Whether it was taken shows in the huge ratio. */
    if (backing->kind != BACKING_HUGETLB)
        madvise(start, length, backing->kind == BACKING_BASE ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    return backing->kind == BACKING_MTHP ? limit_thp_size(start, length, backing->page_size) : 0;
}

int buffer_refresh(struct buffer *buffer, struct root *root, size_t offset)
{
    buffer->touched = MIN(buffer->touched, offset);
    if (buffer->backing->kind == BACKING_MTHP &&
        small_thp_faults(buffer, root, &buffer->faults_before) == 0)
        buffer->faults_before -= buffer->touched / buffer->backing->page_size;
    return remap(buffer->backing, buffer->data + offset, buffer->size - offset);
}

int buffer_discard(struct buffer *buffer, size_t offset, size_t length)
{
    buffer->faults_before += length / buffer->backing->page_size;
    if (buffer->backing->kind == BACKING_HUGETLB) /* takes MADV_DONTNEED only from Linux 5.18 */
        return remap(buffer->backing, buffer->data + offset, length);
    return madvise(buffer->data + offset, length, MADV_DONTNEED) < 0 ? -errno : 0;
}

/* A system call that writes to the page reports what a touch would die of. */
static int try_pages(const struct buffer *buffer)
{
    for (size_t at = 0; at < buffer->size; at += buffer->backing->page_size)
        if (syscall(SYS_getcpu, buffer->data + at, NULL, NULL) < 0)
            return -errno;
    return 0;
}

int buffer_map(struct buffer *buffer, struct root *root, const struct backing *backing, size_t size)
{
    size_t page = backing->page_size, alignment = MAX(page, 2 * MIB);
    char *mapping;
    int r;

    size = roundup(size, page);
    mapping = mmap(NULL, size + 2 * alignment, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    *buffer = (struct buffer){ .backing = backing,
                               .data = mapping + alignment - (uintptr_t)mapping % alignment,
                               .size = size,
                               .mapping = mapping,
                               .mapping_size = size + 2 * alignment };
    r = buffer_refresh(buffer, root, 0);
    if (r == 0 && backing->kind == BACKING_HUGETLB)
        r = try_pages(buffer) ?: buffer_refresh(buffer, root, 0);
    if (r < 0)
        buffer_unmap(buffer);
    return r;
}

void buffer_unmap(struct buffer *buffer)
{
    if (buffer->mapping)
        munmap(buffer->mapping, buffer->mapping_size);
    *buffer = (struct buffer){ 0 };
}

void buffer_touch(struct buffer *buffer, size_t offset, size_t length)
{
    size_t end = MIN(offset + length, buffer->size), page = (size_t)getpagesize();
    volatile char *data = buffer->data;

    for (size_t at = offset; at < end; at += page)
        data[at] = 1;
    buffer->touched = MAX(buffer->touched, end);
}

double buffer_share_on_node(const struct buffer *buffer, int node)
{
    void *pages[64];
    int nodes[LENGTH(pages)];
    double there = 0, known = 0;

    for (size_t i = 0; i < LENGTH(pages); i++)
        pages[i] = buffer->data + buffer->touched / LENGTH(pages) * i;
    if (move_pages(0, LENGTH(pages), pages, NULL, nodes, 0) < 0)
        return NAN;
    for (size_t i = 0; i < LENGTH(pages); i++) {
        known += nodes[i] >= 0;
        there += nodes[i] == node;
    }
    return there / known;
}

struct huge_count {
    const struct buffer *buffer;
    double bytes;
};

static int count_huge(void *data, const struct mapping *mapping)
{
    struct huge_count *count = data;
    uintptr_t first = (uintptr_t)count->buffer->data;

    if (mapping->start >= first + count->buffer->size)
        return 1;
    if (mapping->start < first)
        return 0;
    /* A hugetlb mapping never falls back to base pages. */
    if (mapping->page_size > getpagesize())
        count->bytes = (double)count->buffer->touched;
    else
        count->bytes = fmax(0, count->bytes) + fmax(0, mapping->sizes.thp_anon);
    return 0;
}

static double mapped_huge(const struct buffer *buffer, struct root *root)
{
    struct huge_count count = { buffer, NAN };

    return smaps_read(root, PROCESS_SELF, "smaps", count_huge, &count) < 0 ? NAN : count.bytes;
}

double buffer_huge_ratio(const struct buffer *buffer, struct root *root)
{
    double huge = NAN;
    uint64_t faults;

    if (buffer->backing->kind != BACKING_MTHP)
        huge = mapped_huge(buffer, root);
    else if (small_thp_faults(buffer, root, &faults) == 0)
        huge = (double)(faults - buffer->faults_before) * (double)buffer->backing->page_size;
    return isnan(huge) || !buffer->touched ? NAN : fmin(1, huge / (double)buffer->touched);
}
