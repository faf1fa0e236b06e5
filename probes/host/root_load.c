#include "probes/host/root_load.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "lib/hash.h"

/* Processes and cgroups come and go, and an open file would pin what is left of them. */
static bool is_lasting(const char *path)
{
    const char *in_proc = skip_prefix(path, "proc/");

    return in_proc ? *in_proc > '9' : !skip_prefix(path, "sys/fs/");
}

/* The kernel makes these directories at boot, and never adds or removes a file in them. */
static bool is_in_fixed_tree(const char *path)
{
    return skip_prefix(path, "sys/kernel/mm/transparent_hugepage") ||
           skip_prefix(path, "sys/kernel/mm/hugepages");
}

/* The slot that holds root->path, or the empty one that would. */
static struct kept_file *find_slot(struct root *root)
{
    size_t slot = hash_bytes(0, root->path, strlen(root->path)) % ROOT_KEPT_SLOTS;

    while (root->kept[slot].path && !streq(root->kept[slot].path, root->path))
        slot = (slot + 1) % ROOT_KEPT_SLOTS;
    return &root->kept[slot];
}

static int open_afresh(const struct root *root)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    int fd = root_is_live(root)
                 ? openat(skip_prefix(root->path, "proc/") ? root->proc_fd : root->sys_fd,
                          strchrnul(root->path, '/') + 1, flags)
                 : openat(root->capture_fd, root->path, flags);

    return fd < 0 ? -errno : fd;
}

static bool keep(struct root *root, struct kept_file *slot, int fd)
{
    if (!root->keeps_files || root->kept_count >= ROOT_KEPT_SLOTS / 2 ||
        (fd < 0 && !(fd == -ENOENT && is_in_fixed_tree(root->path))))
        return false;
    *slot = (struct kept_file){ check_alloc(strdup(root->path)), fd };
    root->kept_count++;
    return true;
}

/* A descriptor that is not kept is also put in *to_close. */
static int open_path(struct root *root, struct kept_file *slot, int *to_close)
{
    int fd = slot->path ? slot->fd : open_afresh(root);

    if (!slot->path && !(is_lasting(root->path) && keep(root, slot, fd)))
        *to_close = fd;
    return fd;
}

bool root_can_open(struct root *root)
{
    CLEANUP(close_fd) int to_close = -1;

    return open_path(root, find_slot(root), &to_close) >= 0;
}

void root_keep(struct root *root)
{
    struct kept_file *slot = find_slot(root);
    int fd;

    if (slot->path || !root->keeps_files)
        return;
    fd = open_afresh(root);
    if (!keep(root, slot, fd))
        close_fd(&fd);
}

void root_forget(struct root *root)
{
    for (struct kept_file *slot = root->kept; slot < root->kept + ROOT_KEPT_SLOTS; slot++) {
        if (!slot->path)
            continue;
        close_fd(&slot->fd);
        free(slot->path);
        text_free(&slot->fixed);
        slot->path = NULL;
    }
    root->kept_count = 0;
}

/* The kernel hands a file over a page at a time, in whole lines, so a read far below a page is the
 * last. That holds for the kept files, whose lines are short. For a sysctl it allocates and clears
 * as much as is asked for. */
static int read_file(struct root *root, int fd, bool is_kept)
{
    const size_t piece = is_kept && skip_prefix(root->path, "proc/sys/") ? 256 : 16 * KIB;
    const size_t last_below = is_kept ? MIN(piece, 2 * KIB) : 1;
    struct text *content = &root->content;
    ssize_t got;

    do {
        got = pread(fd, text_room(content, piece), piece, (off_t)content->length);
        if (got < 0)
            return -errno;
        content->length += (size_t)got;
        if (content->length > ROOT_FILE_LIMIT)
            return -EFBIG;
    } while ((size_t)got >= last_below);
    content->data[content->length] = '\0';
    return 0;
}

void names_split(struct names *names, const struct text *content)
{
    size_t count = 0;

    text_add(&names->storage, text_string(content), content->length);
    for (size_t at = 0; at < content->length; at += strlen(content->data + at) + 1)
        count++;
    names->name = check_alloc(calloc(count + 1, sizeof *names->name));
    for (char *name = names->storage.data; names->count < count; name += strlen(name) + 1)
        names->name[names->count++] = name;
}

void names_free(struct names *names)
{
    free(names->name);
    text_free(&names->storage);
    *names = (struct names){ 0 };
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void sort_names(struct text *content)
{
    CLEANUP(names_free) struct names names = { 0 };

    names_split(&names, content);
    qsort(names.name, names.count, sizeof *names.name, compare_names);
    content->length = 0;
    for (size_t i = 0; i < names.count; i++)
        text_add(content, names.name[i], strlen(names.name[i]) + 1);
}

/* A kept descriptor rules out readdir, which owns its own. */
static int read_directory(struct root *root, int fd)
{
    _Alignas(struct dirent64) char entries[8192];
    long got;

    if (lseek(fd, 0, SEEK_SET) < 0)
        return -errno;
    while ((got = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0) {
        for (long at = 0; at < got;) {
            const struct dirent64 *entry = (const void *)(entries + at);

            if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
                text_add(&root->content, entry->d_name, strlen(entry->d_name) + 1);
            at += entry->d_reclen;
        }
        if (root->content.length > ROOT_FILE_LIMIT)
            return -EFBIG;
    }
    if (got < 0)
        return -errno;
    sort_names(&root->content);
    return 0;
}

static int load_once(struct root *root, struct kept_file *slot, bool is_directory)
{
    CLEANUP(close_fd) int to_close = -1;
    int r = open_path(root, slot, &to_close);

    root->content.length = 0;
    if (r < 0)
        return r;
    if (slot->fixed.length) {
        text_add(&root->content, slot->fixed.data, slot->fixed.length);
        return 0;
    }
    r = is_directory ? read_directory(root, r) : read_file(root, r, slot->path);
    if (r == 0 && slot->path &&
        (is_directory ? is_in_fixed_tree(root->path) : streq(root->path, "proc/cmdline")))
        text_add(&slot->fixed, text_string(&root->content), root->content.length);
    return r;
}

int root_load(struct root *root, bool is_directory)
{
    struct kept_file *slot = find_slot(root);
    int r = load_once(root, slot, is_directory);

    /* A kept file has gone, as on unplugging a node. It may be back under the same name. */
    if (slot->path && slot->fd >= 0 && (r == -ENODEV || r == -ENOENT || r == -ESRCH)) {
        root_forget(root);
        r = load_once(root, find_slot(root), is_directory);
    }
    return r;
}
