/* Every read of a host's kernel files, live or replayed. Paths start with "proc/" or "sys/".
 * A function that fails returns a negative errno, and leaves the cause in root->error. */
#pragma once

#include <sys/stat.h>

#include "lib/text.h"

#define ROOT_FILE_LIMIT (16 * MIB)
#define ROOT_PATH_SIZE 1024

/* The file in which a capture records what no kernel file tells. */
#define CAPTURE_MANIFEST "thpmon-capture"
#define CAPTURE_FORMAT 1
#define CAPTURE_UNFINISHED "unfinished" /* its only key until all else is written */

/* What a root may keep of a file for its next read. It keeps nothing unless the files are on a real
 * procfs and sysfs. */
enum root_caching {
    ROOT_ONCE,      /* nothing: an open file would pin what is left of a process or a cgroup */
    ROOT_KEEP_OPEN, /* the descriptor, for a file of short lines that is read often */
    ROOT_SETTING,   /* that, and the content until root_forget_settings */
    ROOT_FIXED,     /* the content, which cannot change until the next boot */
};

struct root {
    int proc_fd, sys_fd;
    const char *procfs, *sysfs; /* borrowed, for messages */
    int capture_fd;             /* the directory being replayed, or -1 for the live host */
    struct root_cache *cache;   /* or NULL */
    struct text content;
    char path[ROOT_PATH_SIZE]; /* the last one asked for */
    char error[256];           /* why the last call failed, with the path */

    /* For cgroup_resolve: where the reader's cgroup namespace starts in this root's tree. */
    struct {
        bool is_known;
        char start[ROOT_PATH_SIZE];
    } cgroup_namespace;

    /* If set, is given the content of every file that is read. */
    void (*observer)(void *data, const char *path, const struct text *content);
    void *observer_data;
};

/* Close the root even if these fail. */
int root_open_live(struct root *root, const char *procfs, const char *sysfs);
int root_open_replay(struct root *root, const char *directory);
void root_close(struct root *root);

/* The next read of each ROOT_SETTING goes to the kernel. */
void root_forget_settings(struct root *root);

static inline bool root_is_live(const struct root *root)
{
    return root->capture_fd < 0;
}

/* Reads a whole text file. *content may be modified, and lasts until the next read.
 * A file that is empty, lacks its final newline or holds a NUL was cut off or garbled: -EBADMSG. */
int root_read(struct root *root, enum root_caching caching, char **content, const char *format, ...)
    PRINTF(4, 5);
int root_read_count(struct root *root, enum root_caching caching, uint64_t *count,
                    const char *format, ...) PRINTF(4, 5);
int root_read_mode(struct root *root, enum root_caching caching, char *mode, const char *format,
                   ...) PRINTF(4, 5);

/* Reads one key of a file such as meminfo or memory.stat, as ROOT_ONCE. */
int root_find_count(struct root *root, const char *path, const char *key, uint64_t *count);

/* Reads the first `most` bytes of a file of any format into root->content. */
int root_read_bytes(struct root *root, size_t most, const char *format, ...) PRINTF(3, 4);

/* Streams a text file of any length, and hands over each line without its newline. `on_line` must
 * not read from the root. The first result other than 0 ends the stream, and is returned. */
int root_read_lines(struct root *root, int (*on_line)(void *data, char *line), void *data,
                    const char *format, ...) PRINTF(4, 5);

/* Opens a binary file, such as a pagemap, for pread and ioctl. Returns a descriptor to close. A
 * capture does not get what is read from it. */
int root_open_file(struct root *root, const char *format, ...) PRINTF(2, 3);

/* Reads where a symbolic link points. *target lasts until the next read. A capture does not get it.
 */
int root_read_link(struct root *root, char **target, const char *format, ...) PRINTF(3, 4);

/* Reads the kernel's log without consuming it. Each line starts with its priority, as in "<6>". A
 * replayed host has none. *content may be modified, and lasts until the next read. */
int root_read_kernel_log(struct root *root, char **content);

/* These two leave root->error alone. root_stat follows a link. */
int root_stat(struct root *root, const char *path, struct stat *status);
bool root_has(struct root *root, const char *path);

/* The names in a directory, in natural order: node2 before node10. */
struct names {
    char **name;
    size_t count;
    struct text storage;
};
int root_list(struct root *root, enum root_caching caching, struct names *names, const char *format,
              ...) PRINTF(4, 5);
void names_free(struct names *names);

/* The same without the entries that are known not to be directories. */
int root_list_directories(struct root *root, struct names *names, const char *format, ...)
    PRINTF(3, 4);

/* Puts this cause into root->error for a path, as the user would find it. Returns `error`. */
int root_blame(struct root *root, int error, const char *path, const char *why);

/* Blames the file last read, and returns -EBADMSG. */
int root_garbled(struct root *root, const char *format, ...) PRINTF(2, 3);
