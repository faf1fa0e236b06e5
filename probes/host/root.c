#include "probes/host/root.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/vfs.h>

#include "lib/parse.h"
#include "probes/host/root_load.h"

#define SET_PATH(root, format)                                                                     \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        set_path(root, format, arguments);                                                         \
        va_end(arguments);                                                                         \
    } while (0)

/* A scrape makes a hundred paths from plain strings, for which printf costs 4% of it. */
static void PRINTF(2, 0) set_path(struct root *root, const char *format, va_list arguments)
{
    char *at = root->path, *end = at + sizeof root->path - 1;

    for (const char *mark; (mark = strchr(format, '%')) && mark[1] == 's'; format = mark + 2) {
        const char *piece = va_arg(arguments, const char *);

        at = mempcpy(at, format, (size_t)MIN(mark - format, end - at));
        at = mempcpy(at, piece, strnlen(piece, (size_t)(end - at)));
    }
    if (strchr(format, '%'))
        vsnprintf(at, (size_t)(end - at) + 1, format, arguments);
    else
        *(char *)mempcpy(at, format, strnlen(format, (size_t)(end - at))) = '\0';
}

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

void root_close(struct root *root)
{
    root_forget(root);
    text_free(&root->content);
    close_fd(&root->proc_fd);
    close_fd(&root->sys_fd);
    close_fd(&root->capture_fd);
}

static int load(struct root *root, bool is_directory)
{
    int r = root_load(root, is_directory);

    return r < 0 ? fail(root, r, r == -EFBIG ? "larger than the limit of 16 MiB" : NULL) : 0;
}

static int read_path(struct root *root, char **content)
{
    struct text *text = &root->content;
    int r = load(root, false);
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
    *content = text->data + (skip_prefix(text->data, "\xef\xbb\xbf") ? 3 : 0);
    return 0;
}

int root_read(struct root *root, char **content, const char *format, ...)
{
    SET_PATH(root, format);
    return read_path(root, content);
}

int root_read_count(struct root *root, uint64_t *count, const char *format, ...)
{
    char *content = NULL;
    int r;

    SET_PATH(root, format);
    r = read_path(root, &content);
    if (r == 0 && parse_count(content, count) < 0)
        return root_garbled(root, "is not a number");
    return r;
}

int root_read_mode(struct root *root, char *mode, const char *format, ...)
{
    char *content = NULL;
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
    *(char *)mempcpy(root->path, path, strnlen(path, sizeof root->path - 1)) = '\0';
    return root_can_open(root);
}

int root_list(struct root *root, struct names *names, const char *format, ...)
{
    int r;

    SET_PATH(root, format);
    names_free(names);
    r = load(root, true);
    if (r < 0 || !root->content.length)
        return r;
    names_split(names, &root->content);
    return 0;
}
