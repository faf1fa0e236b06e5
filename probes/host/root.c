#include "probes/host/root.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/klog.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "lib/parse.h"
#include "probes/host/root_cache.h"

#define READ_SIZE (16 * KIB)
#define LOG_TAIL (1 << 20)

int root_blame(struct root *root, int error, const char *path, const char *why)
{
    const char *mount = skip_prefix(path, "proc/") ? root->procfs : root->sysfs;
    size_t length = mount ? strlen(mount) : 0;

    while (length && mount[length - 1] == '/')
        length--;
    FORMAT(root->error, "%.*s%.150s: %.100s", (int)MIN(length, 100), mount ?: "",
           mount ? strchr(path, '/') : path, why);
    return error;
}

static int fail(struct root *root, int error, const char *why)
{
    if (error == -EFBIG)
        why = "larger than the limit of 16 MiB";
    return root_blame(root, error, root->path, why ?: strerror(-error));
}

int root_garbled(struct root *root, const char *format, ...)
{
    char why[100];

    FORMAT_ARGUMENTS(why, sizeof why, format);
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
    CLEANUP(close_fd) int mm = -1;
    int r;

    *root = (struct root){ .proc_fd = -1, .sys_fd = -1, procfs, sysfs, .capture_fd = -1 };
    r = open_directory(root, &root->proc_fd, procfs);
    if (r == 0)
        r = open_directory(root, &root->sys_fd, sysfs);
    /* A pod is given only some directories of sysfs. */
    if (r == 0)
        mm = openat(root->sys_fd, "kernel/mm", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (is_mounted(root->proc_fd, PROC_SUPER_MAGIC) && is_mounted(mm, SYSFS_MAGIC))
        root->cache = root_cache_new();
    return r;
}

/* A sosreport has no manifest. */
static int check_format(struct root *root, const char *directory)
{
    uint64_t format;

    if (!root_has(root, CAPTURE_MANIFEST))
        return 0;
    if (root_find_count(root, CAPTURE_MANIFEST, CAPTURE_UNFINISHED, &format) == 0)
        FORMAT(root->error, "%.100s is half a capture: thpmon capture was killed while it wrote it",
               directory);
    else if (root_find_count(root, CAPTURE_MANIFEST, "format", &format) < 0 || !format)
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
    r = check_format(root, directory);
    for (size_t i = 0; i < LENGTH(signs); i++)
        if (r < 0 || root_has(root, signs[i]))
            return r;
    FORMAT(root->error,
           "%.100s holds no kernel files: expected proc/vmstat, proc/meminfo or sys/kernel/mm "
           "in it, as in a capture or an unpacked sosreport",
           directory);
    return -ENOENT;
}

void root_close(struct root *root)
{
    if (root->cache)
        root_cache_clear(root->cache);
    free(root->cache);
    text_free(&root->content);
    close_fd(&root->proc_fd);
    close_fd(&root->sys_fd);
    close_fd(&root->capture_fd);
}

/* Returns the directory that holds root->path, and sets the path from there. */
static int locate(const struct root *root, const char **relative)
{
    const char *in_proc = skip_prefix(root->path, "proc/");

    if (!root_is_live(root)) {
        *relative = root->path;
        return root->capture_fd;
    }
    *relative = in_proc ?: skip_prefix(root->path, "sys/");
    assert(*relative);
    return in_proc ? root->proc_fd : root->sys_fd;
}

static int open_path(const struct root *root)
{
    const char *relative;
    int directory = locate(root, &relative), fd;

    /* A path that fills the array was cut short, and could name another file. */
    if (strlen(root->path) == sizeof root->path - 1)
        return -ENAMETOOLONG;
    fd = openat(directory, relative, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return fd < 0 ? -errno : fd;
}

int root_stat(struct root *root, const char *path, struct stat *status)
{
    const char *relative;
    int directory;

    FORMAT(root->path, "%s", path);
    directory = locate(root, &relative);
    return fstatat(directory, relative, status, 0) < 0 ? -errno : 0;
}

bool root_has(struct root *root, const char *path)
{
    struct stat status;

    return root_stat(root, path, &status) == 0;
}

/* Appends up to `size` bytes from `offset`. Returns how many, or a negative errno. */
static ssize_t read_piece(int fd, size_t offset, size_t size, struct text *text)
{
    ssize_t got = pread(fd, text_room(text, size), size, (off_t)offset);

    if (got < 0)
        return -errno;
    text->length += (size_t)got;
    text->data[text->length] = '\0';
    return text->length > ROOT_FILE_LIMIT ? -EFBIG : got;
}

/* These fill an empty text from a descriptor. `cached` is its entry, or NULL. */
typedef int content_reader(int fd, struct cached_file *cached, struct text *content);

/* Two savings for a file that is kept open. It is asked for little more than it last held, because
 * a sysctl allocates and clears all that is asked for. And the kernel hands over a page of whole
 * lines at a time, so a read far below a page is the last. */
static int read_file(int fd, struct cached_file *cached, struct text *content)
{
    const size_t size = cached && cached->length ? cached->length + 256 : READ_SIZE;
    const ssize_t last_below = cached ? (ssize_t)MIN(size, 2 * KIB) : 1;
    ssize_t got;

    do
        got = read_piece(fd, content->length, size, content);
    while (got >= last_below);
    if (cached)
        cached->length = content->length;
    return (int)MIN(got, 0);
}

/* Each name ends in NUL. readdir is of no use here, since it takes over the descriptor. */
static int read_names(int fd, bool directories_only, struct text *content)
{
    _Alignas(struct dirent64) char entries[8192];
    long got;

    while ((got = syscall(SYS_getdents64, fd, entries, sizeof entries)) > 0) {
        for (long at = 0; at < got;) {
            const struct dirent64 *entry = (const void *)(entries + at);

            if ((!directories_only || entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
                !streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
                text_add(content, entry->d_name, strlen(entry->d_name) + 1);
            at += entry->d_reclen;
        }
        if (content->length > ROOT_FILE_LIMIT)
            return -EFBIG;
    }
    return got < 0 ? -errno : 0;
}

static int read_directory(int fd, struct cached_file *cached, struct text *content)
{
    return cached && lseek(fd, 0, SEEK_SET) < 0 ? -errno : read_names(fd, false, content);
}

static int read_subdirectories(int fd, struct cached_file *cached, struct text *content)
{
    assert(!cached);
    return read_names(fd, true, content);
}

static void keep_content(const struct root *root, struct cached_file *cached, int result)
{
    cached->kept.length = 0;
    text_add(&cached->kept, text_string(&root->content), root->content.length);
    cached->is_missing = result < 0;
    cached->generation = root->cache->generation;
}

/* `cached` is NULL, or the entry of a setting that was missing. */
static int load_afresh(struct root *root, enum root_caching caching, content_reader *reader,
                       struct cached_file *cached)
{
    int fd = open_path(root), r;

    if (fd == -ENOENT && caching == ROOT_SETTING &&
        (cached = cached ?: root_cache_add(root->cache, root->path, -1)))
        keep_content(root, cached, fd);
    if (fd < 0)
        return fd;
    if (cached)
        root_cache_clear(root->cache);
    cached = caching == ROOT_KEEP_OPEN || caching == ROOT_SETTING
                 ? root_cache_add(root->cache, root->path, fd)
                 : NULL;
    r = reader(fd, cached, &root->content);
    if (!cached)
        close(fd);
    if (r == 0 && caching == ROOT_FIXED)
        cached = root_cache_add(root->cache, root->path, -1);
    if (r == 0 && cached && caching != ROOT_KEEP_OPEN)
        keep_content(root, cached, r);
    return r;
}

static int load_again(struct root *root, enum root_caching caching, content_reader *reader,
                      struct cached_file *cached)
{
    int r = reader(cached->fd, cached, &root->content);

    if (r == 0 && caching == ROOT_SETTING)
        keep_content(root, cached, r);
    if (r != -ENODEV && r != -ENOENT && r != -ESRCH)
        return r;

    /* An open file has gone, as on unplugging a node. It may be back under the same name. */
    root_cache_clear(root->cache);
    root->content.length = 0;
    return load_afresh(root, caching, reader, NULL);
}

/* Fetches root->path into root->content. */
static int load(struct root *root, enum root_caching caching, content_reader *reader)
{
    struct cached_file *cached;
    int r = 0;

    if (!root->cache)
        caching = ROOT_ONCE;
    cached = caching == ROOT_ONCE ? NULL : root_cache_find(root->cache, root->path);
    root->content.length = 0;
    if (cached && ((cached->fd < 0 && !cached->is_missing) ||
                   (caching == ROOT_SETTING && cached->generation == root->cache->generation))) {
        text_add(&root->content, text_string(&cached->kept), cached->kept.length);
        r = cached->is_missing ? -ENOENT : 0;
    } else if (cached && cached->fd >= 0) {
        r = load_again(root, caching, reader, cached);
    } else {
        r = load_afresh(root, caching, reader, cached);
    }
    return r < 0 ? fail(root, r, NULL) : 0;
}

void root_forget_settings(struct root *root)
{
    if (root->cache)
        root->cache->generation++;
}

static void notify_observer(const struct root *root)
{
    if (root->observer)
        root->observer(root->observer_data, root->path, &root->content);
}

static int read_text(struct root *root, enum root_caching caching, char **content)
{
    struct text *text = &root->content;
    int r = load(root, caching, read_file);
    size_t length;

    if (r < 0)
        return r;
    notify_observer(root);
    /* Some kernels end CPU lists with a NUL after the newline. */
    length = text->length - (text->length > 1 && !text->data[text->length - 1]);
    if (!length)
        return root_garbled(root, "is empty");
    if (strlen(text->data) != length)
        return root_garbled(root, "holds a NUL byte");
    if (text->data[length - 1] != '\n')
        return root_garbled(root, "is cut off: no newline at its end");
    *content = text->data + (skip_prefix(text->data, "\xef\xbb\xbf") ? 3 : 0);
    return 0;
}

int root_read(struct root *root, enum root_caching caching, char **content, const char *format, ...)
{
    FORMAT_ARGUMENTS(root->path, sizeof root->path, format);
    return read_text(root, caching, content);
}

int root_read_count(struct root *root, enum root_caching caching, uint64_t *count,
                    const char *format, ...)
{
    char *content = NULL;
    int r;

    FORMAT_ARGUMENTS(root->path, sizeof root->path, format);
    r = read_text(root, caching, &content);
    if (r == 0 && parse_count(content, count) < 0)
        return root_garbled(root, "is not a number");
    return r;
}

int root_read_mode(struct root *root, enum root_caching caching, char *mode, const char *format,
                   ...)
{
    char *content = NULL;
    int r;

    FORMAT_ARGUMENTS(root->path, sizeof root->path, format);
    r = read_text(root, caching, &content);
    if (r == 0 && parse_mode(content, mode) < 0)
        return root_garbled(root, "has no single [active] word");
    return r;
}

int root_find_count(struct root *root, const char *path, const char *key, uint64_t *count)
{
    char *content;
    int r = root_read(root, ROOT_ONCE, &content, "%s", path);

    if (r < 0)
        return r;
    r = find_count(content, key, count);
    if (r < 0)
        root_garbled(root, "has no count of %s", key);
    return r;
}

int root_read_bytes(struct root *root, size_t most, const char *format, ...)
{
    CLEANUP(close_fd) int fd = -1;
    struct text *content = &root->content;
    ssize_t got;

    FORMAT_ARGUMENTS(root->path, sizeof root->path, format);
    fd = open_path(root);
    if (fd < 0)
        return fail(root, fd, NULL);
    content->length = 0;
    do
        got = read_piece(fd, content->length, MIN(most - content->length, READ_SIZE), content);
    while (got > 0 && content->length < most);
    if (got < 0)
        return fail(root, (int)got, NULL);
    notify_observer(root);
    return 0;
}

int root_open_file(struct root *root, const char *format, ...)
{
    int fd;

    FORMAT_ARGUMENTS(root->path, sizeof root->path, format);
    fd = open_path(root);
    return fd < 0 ? fail(root, fd, NULL) : fd;
}

int root_read_link(struct root *root, char **target, const char *format, ...)
{
    const char *relative;
    ssize_t length;
    int directory;

    FORMAT_ARGUMENTS(root->path, sizeof root->path, format);
    directory = locate(root, &relative);
    root->content.length = 0;
    *target = text_room(&root->content, PATH_MAX);
    length = readlinkat(directory, relative, *target, PATH_MAX);
    if (length < 0)
        return fail(root, -errno, NULL);
    (*target)[length] = '\0';
    return 0;
}

int root_read_kernel_log(struct root *root, char **content)
{
    enum {
        READ_ALL = 3
    };
    struct text *log = &root->content;
    int got;

    FORMAT(root->path, "proc/kmsg");
    if (!root_is_live(root))
        return fail(root, -ENOENT, NULL);
    log->length = 0;
    got = klogctl(READ_ALL, text_room(log, LOG_TAIL), LOG_TAIL);
    if (got < 0)
        return fail(root, -errno, NULL);
    log->length = (size_t)got;
    log->data[got] = '\0';
    *content = log->data;
    return 0;
}

int root_read_lines(struct root *root, int (*on_line)(void *data, char *line), void *data,
                    const char *format, ...)
{
    CLEANUP(text_free) struct text unread = { 0 };
    CLEANUP(close_fd) int fd = -1;
    ssize_t got = 0;
    int r = 0;

    FORMAT_ARGUMENTS(root->path, sizeof root->path, format);
    fd = open_path(root);
    if (fd < 0)
        return fail(root, fd, NULL);
    root->content.length = 0;
    for (size_t offset = 0; r == 0 && (got = read_piece(fd, offset, READ_SIZE, &unread)) > 0;
         offset += (size_t)got) {
        char *line = unread.data, *piece = unread.data + unread.length - got;

        if (root->observer)
            text_add(&root->content, piece, (size_t)got);
        if (strlen(piece) != (size_t)got)
            return root_garbled(root, "holds a NUL byte");
        for (char *end; r == 0 && (end = strchr(line, '\n')); line = end + 1) {
            *end = '\0';
            r = on_line(data, line);
        }
        unread.length -= (size_t)(line - unread.data);
        memmove(unread.data, line, unread.length);
    }
    if (got < 0)
        return fail(root, (int)got, NULL);
    notify_observer(root);
    return r == 0 && unread.length ? root_garbled(root, "is cut off: no newline at its end") : r;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int list_names(struct root *root, enum root_caching caching, content_reader *reader,
                      struct names *names)
{
    const struct text *content = &root->content;
    int r = load(root, caching, reader);

    names_free(names);
    if (r < 0 || !content->length)
        return r;
    text_add(&names->storage, content->data, content->length);
    for (size_t at = 0; at < content->length; at += strlen(content->data + at) + 1)
        *APPEND(names->name, names->count) = names->storage.data + at;
    qsort(names->name, names->count, sizeof *names->name, compare_names);
    return 0;
}

int root_list(struct root *root, enum root_caching caching, struct names *names, const char *format,
              ...)
{
    FORMAT_ARGUMENTS(root->path, sizeof root->path, format);
    return list_names(root, caching, read_directory, names);
}

int root_list_directories(struct root *root, struct names *names, const char *format, ...)
{
    FORMAT_ARGUMENTS(root->path, sizeof root->path, format);
    return list_names(root, ROOT_ONCE, read_subdirectories, names);
}

void names_free(struct names *names)
{
    free(names->name);
    text_free(&names->storage);
    *names = (struct names){ 0 };
}
