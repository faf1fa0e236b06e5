#include "probes/root.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "probes/hash.h"
#include "probes/parse.h"

#define SET_PATH(root, format)                                                                     \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf((root)->path, sizeof((root)->path), format, arguments);                          \
        va_end(arguments);                                                                         \
    } while (0)

static int fail(struct root *root, int error, const char *why)
{
    FORMAT(root->error, "%s%.150s: %.100s", root_is_live(root) ? "/" : "", root->path,
           why ? why : strerror(-error));
    return error;
}

int root_garbled(struct root *root, const char *format, ...)
{
    char why[100];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    CLEAN_COPY(why, why);
    return fail(root, -EBADMSG, why);
}

static int open_directory(struct root *root, int *fd, const char *path)
{
    int error;

    *fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*fd >= 0)
        return 0;
    error = errno;
    FORMAT(root->error, "%s: %s", path, strerror(error));
    return -error;
}

static bool is_mounted(int fd, long magic)
{
    struct statfs filesystem;

    return fstatfs(fd, &filesystem) == 0 && filesystem.f_type == magic;
}

int root_open_live(struct root *root, const char *procfs, const char *sysfs)
{
    int r;

    *root = (struct root){ .proc_fd = -1, .sys_fd = -1, .capture_fd = -1 };
    r = open_directory(root, &root->proc_fd, procfs);
    if (r == 0)
        r = open_directory(root, &root->sys_fd, sysfs);
    root->keeps_files = r == 0 && is_mounted(root->proc_fd, PROC_SUPER_MAGIC) &&
                        is_mounted(root->sys_fd, SYSFS_MAGIC);
    return r;
}

/* A sosreport has no manifest. */
static int check_format(struct root *root, const char *directory)
{
    uint64_t format;

    if (!root_has(root, CAPTURE_MANIFEST))
        return 0;
    if (root_find_count(root, CAPTURE_MANIFEST, "format", &format) < 0 || !format)
        FORMAT(root->error, "%.100s/" CAPTURE_MANIFEST " is damaged: expected a line \"format %d\"",
               directory, CAPTURE_FORMAT);
    else if (format > CAPTURE_FORMAT)
        FORMAT(
            root->error,
            "%.100s is a capture of format %s, and needs a newer thpmon: this one reads up to %d",
            directory, show_count(format).text, CAPTURE_FORMAT);
    else
        return 0;
    return -EBADMSG;
}

int root_open_replay(struct root *root, const char *directory)
{
    static const char *const signs[] = {
        "proc/vmstat", "proc/meminfo",  "proc/buddyinfo",         "proc/pressure",
        "proc/sys/vm", "sys/kernel/mm", "sys/devices/system/node"
    };
    int r;

    *root = (struct root){ .proc_fd = -1, .sys_fd = -1 };
    r = open_directory(root, &root->capture_fd, directory);
    if (r < 0)
        return r;
    for (size_t i = 0; i < LENGTH(signs); i++)
        if (root_has(root, signs[i]))
            return check_format(root, directory);
    FORMAT(root->error,
           "%.100s holds no kernel files: expected proc/vmstat, proc/meminfo or sys/kernel/mm "
           "in it, as in a capture or an unpacked sosreport",
           directory);
    return -ENOENT;
}

static void forget_files(struct root *root)
{
    for (size_t i = 0; i < ROOT_KEPT_SLOTS; i++) {
        if (root->kept[i].path)
            close(root->kept[i].fd);
        free(root->kept[i].path);
        root->kept[i].path = NULL;
    }
    root->kept_count = 0;
}

void root_close(struct root *root)
{
    forget_files(root);
    text_free(&root->content);
    close_fd(&root->proc_fd);
    close_fd(&root->sys_fd);
    close_fd(&root->capture_fd);
}

/* Processes and cgroups come and go, and an open file would pin what is left of them. */
static bool is_lasting(const char *path)
{
    const char *in_proc = after(path, "proc/");

    return in_proc ? *in_proc > '9' : !after(path, "sys/fs/");
}

/* Returns a descriptor for root->path. One that is not kept is also put in *to_close. */
static int open_path(struct root *root, int *to_close)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    size_t slot = hash_bytes(0, root->path, strlen(root->path)) % ROOT_KEPT_SLOTS;
    int fd;

    for (; root->kept[slot].path; slot = (slot + 1) % ROOT_KEPT_SLOTS)
        if (same(root->kept[slot].path, root->path))
            return root->kept[slot].fd;
    if (root_is_live(root))
        fd = openat(after(root->path, "proc/") ? root->proc_fd : root->sys_fd,
                    strchrnul(root->path, '/') + 1, flags);
    else
        fd = openat(root->capture_fd, root->path, flags);
    if (fd < 0)
        return -errno;
    if (root->keeps_files && root->kept_count < ROOT_KEPT_SLOTS / 2 && is_lasting(root->path)) {
        root->kept[slot] = (struct kept_file){ must(strdup(root->path)), fd };
        root->kept_count++;
    } else {
        *to_close = fd;
    }
    return fd;
}

static int read_file(struct root *root, int fd)
{
    /* A sysfs attribute or a sysctl arrives in one piece. Elsewhere a short read is not the end. */
    bool one_piece = root->keeps_files && is_lasting(root->path) &&
                     (after(root->path, "sys/") || after(root->path, "proc/sys/"));
    const size_t piece = 16 * KIB;
    struct text *content = &root->content;
    ssize_t got;

    do {
        got = pread(fd, text_room(content, piece), piece, (off_t)content->length);
        if (got < 0)
            return -errno;
        content->length += (size_t)got;
        if (content->length > ROOT_FILE_LIMIT)
            return -EFBIG;
    } while (got && !(one_piece && (size_t)got < piece));
    content->data[content->length] = '\0';
    return 0;
}

/* Collects the names, each ending in NUL. A kept descriptor rules out readdir, which owns its own.
 */
static int read_directory(struct root *root, int fd)
{
    _Alignas(struct dirent64) char entries[8192];
    long got;

    if (lseek(fd, 0, SEEK_SET) < 0)
        return -errno;
    while ((got = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0) {
        for (long at = 0; at < got;) {
            const struct dirent64 *entry = (const void *)(entries + at);

            if (!same(entry->d_name, ".") && !same(entry->d_name, ".."))
                text_add(&root->content, entry->d_name, strlen(entry->d_name) + 1);
            at += entry->d_reclen;
        }
        if (root->content.length > ROOT_FILE_LIMIT)
            return -EFBIG;
    }
    return got < 0 ? -errno : 0;
}

typedef int reader_fn(struct root *root, int fd);

static int load_once(struct root *root, reader_fn *reader, bool *was_kept)
{
    CLEANUP(close_fd) int to_close = -1;
    int fd = open_path(root, &to_close);

    root->content.length = 0;
    *was_kept = fd >= 0 && to_close < 0;
    return fd < 0 ? fd : reader(root, fd);
}

static int load(struct root *root, reader_fn *reader)
{
    bool was_kept;
    int r = load_once(root, reader, &was_kept);

    /* A kept file has gone, as on unplugging a node. It may be back under the same name. */
    if (was_kept && (r == -ENODEV || r == -ENOENT)) {
        forget_files(root);
        r = load_once(root, reader, &was_kept);
    }
    return r < 0 ? fail(root, r, r == -EFBIG ? "larger than the limit of 16 MiB" : NULL) : 0;
}

static int read_path(struct root *root, char **content)
{
    struct text *text = &root->content;
    int r = load(root, read_file);
    size_t length;

    if (r < 0)
        return r;
    /* Some kernels end CPU lists with a NUL after the newline. */
    length = text->length - (text->length > 1 && !text->data[text->length - 1]);
    if (root->observer)
        root->observer(root->observer_data, root->path, text->data);
    if (!length)
        return root_garbled(root, "is empty");
    if (strlen(text->data) != length)
        return root_garbled(root, "holds a NUL byte");
    if (text->data[length - 1] != '\n')
        return root_garbled(root, "is cut off: no newline at its end");
    *content = text->data + (after(text->data, "\xef\xbb\xbf") ? 3 : 0);
    return 0;
}

int root_read(struct root *root, char **content, const char *format, ...)
{
    SET_PATH(root, format);
    return read_path(root, content);
}

int root_read_count(struct root *root, uint64_t *count, const char *format, ...)
{
    char *content;
    int r;

    SET_PATH(root, format);
    r = read_path(root, &content);
    if (r == 0 && parse_count(content, count) < 0)
        return root_garbled(root, "is not a number");
    return r;
}

int root_read_mode(struct root *root, char *mode, const char *format, ...)
{
    char *content;
    int r;

    SET_PATH(root, format);
    r = read_path(root, &content);
    if (r == 0 && parse_mode(content, mode) < 0)
        return root_garbled(root, "has no single [active] word");
    return r;
}

int root_find_count(struct root *root, const char *path, const char *key, uint64_t *count)
{
    char *content;
    int r = root_read(root, &content, "%s", path);

    return r < 0 ? r : find_count(content, key, count);
}

bool root_has(struct root *root, const char *path)
{
    CLEANUP(close_fd) int to_close = -1;

    FORMAT(root->path, "%s", path);
    return open_path(root, &to_close) >= 0;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

int root_list(struct root *root, struct names *names, const char *format, ...)
{
    size_t count = 0;
    int r;

    SET_PATH(root, format);
    names_free(names);
    r = load(root, read_directory);
    if (r < 0 || !root->content.length)
        return r;
    text_add(&names->storage, root->content.data, root->content.length);
    for (size_t at = 0; at < names->storage.length; at++)
        count += !names->storage.data[at];
    names->name = must(calloc(count + 1, sizeof *names->name));
    for (char *name = names->storage.data; names->count < count; name += strlen(name) + 1)
        names->name[names->count++] = name;
    qsort(names->name, count, sizeof *names->name, compare_names);
    return 0;
}

void names_free(struct names *names)
{
    free(names->name);
    text_free(&names->storage);
    *names = (struct names){ 0 };
}
