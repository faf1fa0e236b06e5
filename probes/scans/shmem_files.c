/* The files of shared memory that take a huge page whatever their size, and what they leave unused.
 * Only their sizes are read. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <search.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "probes/counters/collector.h"
#include "probes/process/segments.h"

#define MAX_ENTRIES 100000 /* files and descriptors, in all: under a second of work */
#define MAX_DEPTH 32       /* of directories, each of which takes a descriptor */
#define STAT_BLOCK_SIZE 512

/* Rounding up to a base page is the price of any file. `share` is the part of it to count. */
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

static bool kind_ignores_size(const struct host_paging *paging, enum memory_kind kind,
                              const struct tmpfs_mount *mount)
{
    return ignores_size(memory_kind_mode(&paging->thp, paging->thp_size, kind, mount).mode);
}

/* Fails at a mount point, where a stat would already ask the filesystem that is mounted there. */
static int open_within_mount(int directory, const char *name, int flags)
{
    struct open_how how = { .flags = (unsigned)(flags | O_NOFOLLOW | O_CLOEXEC),
                            .resolve = RESOLVE_NO_XDEV };

    return (int)syscall(SYS_openat2, directory, name, &how, sizeof how);
}

/* Closes `fd`. A file with several names counts in part under each. */
static void walk_directory(int fd, unsigned depth, struct shmem_files *files, size_t *entries)
{
    DIR *directory = check_alloc(fdopendir(fd));

    for (const struct dirent *entry; *entries < MAX_ENTRIES && (entry = readdir(directory));
         ++*entries) {
        const char *name = entry->d_name;

        if (entry->d_type == DT_REG) {
            CLEANUP(close_fd) int file = open_within_mount(fd, name, O_PATH);
            struct stat status;

            if (file >= 0 && fstat(file, &status) == 0)
                add_file(files, (double)status.st_size, (double)status.st_blocks * STAT_BLOCK_SIZE,
                         1 / (double)MAX(status.st_nlink, 1));
        } else if (entry->d_type == DT_DIR && depth < MAX_DEPTH && !streq(name, ".") &&
                   !streq(name, "..")) {
            int below = open_within_mount(fd, name, O_RDONLY | O_DIRECTORY);

            if (below >= 0)
                walk_directory(below, depth + 1, files, entries);
        }
    }
    closedir(directory);
}

/* One that we may not enter, or that another mount hides, is left out. */
static int walk_mount(struct collection *collection, const struct tmpfs_mount *mount,
                      size_t *entries)
{
    struct shmem_files files = { MEMORY_TMPFS, *mount };
    CLEANUP(close_fd) int top = -1;
    struct stat status;
    int fd;

    if (!path_is_local(collection->root, mount->path))
        return 0;
    top = open(mount->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (top < 0 || fstat(top, &status) < 0 || status.st_dev != mount->device)
        return 0;
    CLEAN_COPY(files.mount.path, mount->path);
    fd = open_within_mount(top, ".", O_RDONLY | O_DIRECTORY);
    if (fd < 0) {
        int error = errno;

        FORMAT(collection->root->error, "openat2 in %.150s: %s", files.mount.path, strerror(error));
        return -error;
    }
    walk_directory(fd, 0, &files, entries);
    keep_if_slack(collection, &files);
    return 0;
}

static int add_tmpfs_files(struct collection *collection, const struct host_paging *paging,
                           size_t *entries)
{
    struct tmpfs_mounts mounts = { 0 };
    int r = tmpfs_mounts_read(collection->root, "proc/self", &mounts);

    for (size_t i = 0; r == 0 && i < mounts.count; i++)
        if (kind_ignores_size(paging, MEMORY_TMPFS, &mounts.mount[i]))
            r = walk_mount(collection, &mounts.mount[i], entries);
    free(mounts.mount);
    return r;
}

static void add_segment(void *files, const struct segment *segment)
{
    add_file(files, segment->size, segment->resident, 1);
}

static int add_segments(struct collection *collection)
{
    struct shmem_files segments = { MEMORY_SYSV };
    int r = segments_read(collection->root, add_segment, &segments);

    keep_if_slack(collection, &segments);
    return optional(r);
}

struct memfd_search {
    struct collection *collection;
    uint64_t mount_id; /* of the kernel's own tmpfs, which holds every memfd */
    void *inodes;      /* of those that were counted, as a tree of tsearch */
    size_t *entries;
};

static int read_mount_id(struct root *root, pid_t pid, const char *descriptor, uint64_t *id)
{
    char path[80];

    FORMAT(path, "%s/fdinfo/%s", process_directory(pid).text, descriptor);
    return root_find_count(root, path, "mnt_id", id);
}

/* Follows the descriptor only once it is known to be a memfd. Any file can have such a name, so
 * the mount decides. The name comes first, since the fdinfo of an epoll takes its owner's lock. */
static bool stat_memfd(const struct memfd_search *search, pid_t pid, const char *descriptor,
                       struct stat *status)
{
    struct root *root = search->collection->root;
    char path[80], *name;
    uint64_t mount_id;

    FORMAT(path, "proc/%d/fd/%s", pid, descriptor);
    return root_read_link(root, &name, "%s", path) == 0 && skip_prefix(name, "/memfd:") &&
           read_mount_id(root, pid, descriptor, &mount_id) == 0 && mount_id == search->mount_id &&
           root_stat(root, path, status) == 0;
}

static int compare_inodes(const void *a, const void *b)
{
    const ino_t *left = a, *right = b;

    return (*left > *right) - (*left < *right);
}

static bool is_first_sight(struct memfd_search *search, ino_t inode)
{
    ino_t *kept;

    if (tfind(&inode, &search->inodes, compare_inodes))
        return false;
    kept = check_alloc(malloc(sizeof *kept));
    *kept = inode;
    check_alloc(tsearch(kept, &search->inodes, compare_inodes));
    return true;
}

/* Adds a process's memfds to the record of its cgroup. */
static void add_to_cgroup(struct collection *collection, pid_t pid, struct shmem_files *found)
{
    struct shmem_files *records = (struct shmem_files *)collection->lists[0].data;
    char cgroup[CGROUP_PATH_SIZE];

    process_read_cgroup(collection->root, pid, cgroup);
    CLEAN_COPY(found->cgroup, cgroup);
    for (size_t i = 0; i < collection->lists[0].length / sizeof *records; i++) {
        if (records[i].kind == MEMORY_SHARED && streq(records[i].cgroup, found->cgroup)) {
            records[i].files += found->files;
            records[i].bytes += found->bytes;
            records[i].slack += found->slack;
            return;
        }
    }
    text_add(collection->lists, (const char *)found, sizeof *found);
}

/* A memfd that several processes hold counts for the first. */
static void add_memfds_of(struct memfd_search *search, pid_t pid)
{
    CLEANUP(names_free) struct names descriptors = { 0 };
    struct shmem_files found = { MEMORY_SHARED };

    /* The process may have ended, or be another user's. */
    if (root_list(search->collection->root, ROOT_ONCE, &descriptors, "proc/%d/fd", pid) < 0)
        return;
    for (size_t i = 0; i < descriptors.count && *search->entries < MAX_ENTRIES;
         i++, ++*search->entries) {
        struct stat file;

        if (stat_memfd(search, pid, descriptors.name[i], &file) &&
            is_first_sight(search, file.st_ino))
            add_file(&found, (double)file.st_size, (double)file.st_blocks * STAT_BLOCK_SIZE, 1);
    }
    if (found.bytes > 0)
        add_to_cgroup(search->collection, pid, &found);
}

static int find_memfd_mount(struct root *root, uint64_t *id)
{
    CLEANUP(close_fd) int own = memfd_create("thpmon", MFD_CLOEXEC);
    int error = errno;

    if (own >= 0)
        return read_mount_id(root, PROCESS_SELF, show_count((uint64_t)own).text, id);
    FORMAT(root->error, "memfd_create: %s", strerror(error));
    return -error;
}

static int add_memfds(struct collection *collection, size_t *entries)
{
    CLEANUP(process_list_free) struct process_list all = { 0 };
    struct memfd_search search = { .collection = collection, .entries = entries };
    int r = find_memfd_mount(collection->root, &search.mount_id);

    r = r ?: process_list_read(collection->root, NULL, &all);
    for (size_t i = 0; i < all.count && *entries < MAX_ENTRIES; i++)
        if (!all.process[i].is_kernel_thread)
            add_memfds_of(&search, all.process[i].pid);
    tdestroy(search.inodes, free);
    return r;
}

static int read_shmem_files(struct collection *collection)
{
    struct host_paging paging;
    size_t entries = 0;
    char *meminfo;
    int r = root_read(collection->root, ROOT_ONCE, &meminfo, "proc/meminfo");

    /* A kernel without THPs lacks the line. */
    if (r < 0 || !(find_real(meminfo, "ShmemHugePages") > 0))
        return r;
    paging = host_paging_read(collection->root);
    r = add_tmpfs_files(collection, &paging, &entries);
    if (r == 0 && kind_ignores_size(&paging, MEMORY_SYSV, NULL))
        r = add_segments(collection);
    if (r == 0 &&
        (ignores_size(paging.thp.shmem) || kind_ignores_size(&paging, MEMORY_SHARED, NULL)))
        r = add_memfds(collection, &entries);
    return r;
}

static void finish(struct collection *collection)
{
    collection->facts->shmem_files =
        (struct shmem_scan){ LIST_ITEMS(collection->lists[0], struct shmem_files) };
}

const struct collector shmem_files_collector = { read_shmem_files, RECORD(shmem_files), finish };
