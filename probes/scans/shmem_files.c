/* The files of shared memory that take a huge page whatever their size, and what they leave unused.
 * Only their sizes are read. */
#include <fts.h>
#include <sys/mman.h>

#include "probes/counters/collector.h"

#define MAX_ENTRIES 100000 /* files and descriptors, in all */
#define BLOCK_SIZE 512

/* Rounding up to a base page is the price of any file. */
static void add_file(struct shmem_files *files, double size, double bytes, double share)
{
    double page = (double)getpagesize();

    files->files += share;
    files->bytes += bytes * share;
    files->slack += fmax(0, bytes - ceil(size / page) * page) * share;
}

static void keep_if_slack(struct collection *collection, const struct shmem_files *files)
{
    if (files->slack > 0)
        text_add(collection->lists, (const char *)files, sizeof *files);
}

static bool ignores_size(const char *mode)
{
    return streq(mode, "always") || streq(mode, "force");
}

static void walk_mount(struct collection *collection, struct tmpfs_mount *mount, size_t *entries)
{
    FTS *tree =
        fts_open((char *[]){ mount->path, NULL }, FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, NULL);
    struct shmem_files files = { MEMORY_TMPFS, *mount };

    if (!tree)
        return;
    CLEAN_COPY(files.mount.path, mount->path);
    for (const FTSENT *entry; *entries < MAX_ENTRIES && (entry = fts_read(tree)); ++*entries) {
        const struct stat *file = entry->fts_statp;

        if (entry->fts_info == FTS_F && file->st_dev == mount->device)
            add_file(&files, (double)file->st_size, (double)file->st_blocks * BLOCK_SIZE,
                     1 / (double)MAX(file->st_nlink, 1));
    }
    fts_close(tree);
    keep_if_slack(collection, &files);
}

/* "key shmid perms size cpid lpid nattch uid gid cuid cgid atime dtime ctime rss swap" */
static int add_segment(void *files, char *line)
{
    double field[15];
    size_t count = 0;

    for (char *word; count < LENGTH(field) && (word = strtok_r(line, " ", &line));)
        field[count++] = strtod(word, NULL);
    if (count == LENGTH(field) && field[3] > 0)
        add_file(files, field[3], field[14], 1);
    return 0;
}

/* A memfd has no name, and lives on a device that is not mounted. */
static void add_memfds(struct collection *collection, pid_t pid, dev_t device, size_t *entries)
{
    CLEANUP(names_free) struct names descriptors = { 0 };
    struct shmem_files files = { MEMORY_SHARED };
    char cgroup[CGROUP_PATH_SIZE];

    root_list(collection->root, ROOT_ONCE, &descriptors, "proc/%d/fd", pid);
    for (size_t i = 0; i < descriptors.count && *entries < MAX_ENTRIES; i++, ++*entries) {
        struct stat file;
        char path[64];

        FORMAT(path, "proc/%d/fd/%s", pid, descriptors.name[i]);
        if (root_stat(collection->root, path, &file) == 0 && file.st_dev == device)
            add_file(&files, (double)file.st_size, (double)file.st_blocks * BLOCK_SIZE, 1);
    }
    process_read_cgroup(collection->root, pid, cgroup);
    CLEAN_COPY(files.cgroup, cgroup);
    keep_if_slack(collection, &files);
}

static void find_memfds(struct collection *collection, size_t *entries)
{
    CLEANUP(process_list_free) struct process_list all = { 0 };
    CLEANUP(close_fd) int own = memfd_create("thpmon", MFD_CLOEXEC);
    struct stat model;

    if (fstat(own, &model) < 0)
        return;
    process_list_read(collection->root, NULL, &all);
    for (size_t i = 0; i < all.count; i++)
        if (!all.process[i].is_kernel_thread)
            add_memfds(collection, all.process[i].pid, model.st_dev, entries);
}

static int read_shmem_files(struct collection *collection)
{
    struct root *root = collection->root;
    struct shmem_files segments = { MEMORY_SYSV };
    struct tmpfs_mounts mounts = { 0 };
    struct thp_modes modes;
    uint64_t huge = 0;
    size_t entries = 0;

    root_find_count(root, "proc/meminfo", "ShmemHugePages", &huge);
    if (!huge)
        return 0;
    modes = thp_modes_read(root);
    tmpfs_mounts_read(root, "proc/self", &mounts);
    for (size_t i = 0; i < mounts.count; i++)
        if (ignores_size(memory_kind_mode(&modes, MEMORY_TMPFS, &mounts.mount[i]).mode))
            walk_mount(collection, &mounts.mount[i], &entries);
    free(mounts.mount);
    if (ignores_size(modes.top_shmem.mode))
        root_read_lines(root, add_segment, &segments, "proc/sysvipc/shm");
    keep_if_slack(collection, &segments);
    if (ignores_size(modes.top_shmem.mode) || ignores_size(modes.shmem.mode))
        find_memfds(collection, &entries);
    return 0;
}

static void finish(struct collection *collection)
{
    collection->facts->shmem_files =
        (struct shmem_scan){ LIST_ITEMS(collection->lists[0], struct shmem_files) };
}

const struct collector shmem_files_collector = { read_shmem_files, RECORD(shmem_files), finish };
