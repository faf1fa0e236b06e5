/* Who holds the pages of the hugetlb pools: processes, and the files and segments that outlive
 * them. Only sizes are read. */
#include <fts.h>

#include "probes/counters/collector.h"
#include "probes/process/segments.h"
#include "probes/process/smaps.h"

#define MAX_FILES 100000 /* under a second of work */
#define STAT_BLOCK_SIZE 512

struct holder_search {
    struct tmpfs_mounts mounts; /* of hugetlbfs */
    struct mapped_file {
        dev_t device;
        uint64_t inode;
    } * mapped;
    size_t mapped_count;
    double unread; /* held by processes whose mappings may not be read */
    double used;   /* of all pools, less what has been found */
    uint64_t smallest_page;
    struct pool_holder largest, segments;
};

static void search_free(struct holder_search *search)
{
    free(search->mounts.mount);
    free(search->mapped);
}

static int compare_files(const void *a, const void *b)
{
    const struct mapped_file *left = a, *right = b;

    return (left->device > right->device) - (left->device < right->device)
               ?: (left->inode > right->inode) - (left->inode < right->inode);
}

static int note_mapping(void *data, const struct mapping *mapping)
{
    struct holder_search *search = data;

    if (search->mapped_count < MAX_FILES && tmpfs_mounts_find(&search->mounts, mapping->device))
        *APPEND(search->mapped, search->mapped_count) =
            (struct mapped_file){ mapping->device, mapping->inode };
    return 0;
}

/* Processes share pages, so only the largest is certain to hold as much as it maps. */
static int search_processes(struct root *root, struct holder_search *search)
{
    CLEANUP(process_list_free) struct process_list all = { 0 };
    const int r = process_list_read(root, NULL, &all);

    for (const struct process *process = all.process; process < END_OF(all.process, all.count);
         process++) {
        const double bytes =
            process->is_kernel_thread ? 0 : process_read_memory(root, process->pid).hugetlb;
        char cgroup[CGROUP_PATH_SIZE];

        if (!(bytes > 0))
            continue;
        if (search->mounts.count &&
            smaps_read(root, process->pid, "maps", note_mapping, search) < 0)
            search->unread += bytes;
        if (bytes <= search->largest.bytes)
            continue;
        process_read_cgroup(root, process->pid, cgroup);
        search->largest = (struct pool_holder){ HELD_BY_PROCESS, .bytes = bytes };
        CLEAN_COPY(search->largest.name, process->comm);
        CLEAN_COPY(search->largest.cgroup, cgroup);
    }
    if (search->mapped)
        qsort(search->mapped, search->mapped_count, sizeof *search->mapped, compare_files);
    search->used -= search->largest.bytes;
    return r;
}

static bool is_mapped(const struct holder_search *search, const struct stat *file)
{
    const struct mapped_file key = { file->st_dev, file->st_ino };

    return search->mapped &&
           bsearch(&key, search->mapped, search->mapped_count, sizeof key, compare_files);
}

static struct pool_holder unmapped_files(const struct holder_search *search,
                                         const struct tmpfs_mount *mount)
{
    struct pool_holder files = { HELD_BY_FILES };
    FTS *tree = check_alloc(fts_open((char *[]){ (char *)mount->path, NULL },
                                     FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, NULL));
    const FTSENT *entry;

    for (size_t seen = 0; seen < MAX_FILES && (entry = fts_read(tree)); seen++) {
        const struct stat *file = entry->fts_statp;

        if (entry->fts_info != FTS_F || file->st_dev != mount->device || !file->st_blocks ||
            is_mapped(search, file))
            continue;
        files.count++;
        files.bytes += (double)file->st_blocks * STAT_BLOCK_SIZE / (double)MAX(file->st_nlink, 1);
    }
    fts_close(tree);
    CLEAN_COPY(files.name, mount->path);
    files.bytes -= search->unread;
    return files;
}

/* The kernel's list does not tell which segments are of a pool. Those have whole huge pages. */
static void note_segment(void *data, const struct segment *segment)
{
    struct holder_search *search = data;

    if (segment->attached || !(segment->resident > 0) ||
        fmod(segment->resident, (double)search->smallest_page) != 0)
        return;
    search->segments.count++;
    search->segments.bytes += segment->resident;
}

static void keep(struct collection *collection, const struct pool_holder *holder)
{
    if (holder->bytes > 0)
        text_add(collection->lists, (const char *)holder, sizeof *holder);
}

static int read_pool_holders(struct collection *collection)
{
    CLEANUP(search_free) struct holder_search search = { .segments.kind = HELD_BY_SEGMENTS };
    struct root *root = collection->root;
    double in_tmpfs;
    char *meminfo;
    int r = root_read(root, ROOT_ONCE, &meminfo, "proc/meminfo");

    if (r < 0)
        return r;
    search.smallest_page = (uint64_t)or_zero(find_real(meminfo, "Hugepagesize"));
    search.used = find_real(meminfo, "Hugetlb") -
                  find_real(meminfo, "HugePages_Free") * (double)search.smallest_page;
    in_tmpfs = find_real(meminfo, "Shmem");
    if (!(search.used > 0))
        return 0;
    r = hugetlbfs_mounts_read(root, &search.mounts) ?: search_processes(root, &search);
    keep(collection, &search.largest);
    for (size_t i = 0; i < search.mounts.count; i++) {
        struct pool_holder files;

        if (!path_is_local(root, search.mounts.mount[i].path))
            continue;
        files = unmapped_files(&search, &search.mounts.mount[i]);
        search.used -= fmax(0, files.bytes);
        keep(collection, &files);
    }

    /* An ordinary segment counts as Shmem, so what exceeds that is certain to be of a pool. Without
     * a process on the pool, so is what nothing else accounts for. */
    r = r ?: optional(segments_read(root, note_segment, &search));
    if (search.largest.bytes > 0)
        search.segments.bytes -= in_tmpfs;
    search.segments.bytes = fmin(search.segments.bytes, search.used);
    keep(collection, &search.segments);
    return r;
}

static void finish(struct collection *collection)
{
    collection->facts->pool_holders =
        (struct pool_holders){ LIST_ITEMS(collection->lists[0], struct pool_holder) };
}

const struct collector pool_holders_collector = { read_pool_holders, RECORD(pool_holders), finish };
