/* Every read of a host's kernel files. Paths start with "proc/" or "sys/".
 *
 * Files on a real procfs or sysfs stay open and are read again from offset 0, which costs a
 * fraction of opening them. Anything else, such as a capture, is opened for each read. */
#pragma once

#include "lib/text.h"

#define ROOT_FILE_LIMIT (16 * MIB)
#define ROOT_KEPT_SLOTS 512 /* at most half are used, far below the usual 1,024 descriptors */
#define ROOT_PATH_SIZE 1024

/* The file in which a capture records what no kernel file tells. */
#define CAPTURE_MANIFEST "thpmon-capture"
#define CAPTURE_FORMAT 1

struct kept_file {
    char *path;
    int fd;            /* or the error of a file that can never appear */
    struct text fixed; /* its content, if that cannot change until the next boot */
};

struct root {
    int proc_fd, sys_fd;
    int capture_fd; /* the directory being replayed, or -1 for the live host */
    bool keeps_files;
    struct kept_file kept[ROOT_KEPT_SLOTS];
    size_t kept_count;
    struct text content;
    char path[ROOT_PATH_SIZE]; /* the last one asked for */
    char error[256];           /* why the last call failed, with the path */

    /* If set, sees every file that is read, before its reader does. */
    void (*observer)(void *data, const char *path, const char *content);
    void *observer_data;
};

/* Both leave the cause in root->error when they fail. Close the root either way. */
int root_open_live(struct root *root, const char *procfs, const char *sysfs);
int root_open_replay(struct root *root, const char *directory);
void root_close(struct root *root);

static inline bool root_is_live(const struct root *root)
{
    return root->capture_fd < 0;
}

/* Reads a whole file. *content may be modified, and lasts until the next read.
 * A file that is empty, lacks its final newline or holds a NUL was cut off or garbled: -EBADMSG. */
int root_read(struct root *root, char **content, const char *format, ...) PRINTF(3, 4);
int root_read_count(struct root *root, uint64_t *count, const char *format, ...) PRINTF(3, 4);
int root_read_mode(struct root *root, char *mode, const char *format, ...) PRINTF(3, 4);

/* Reads one key of a file such as meminfo or memory.stat. */
int root_find_count(struct root *root, const char *path, const char *key, uint64_t *count);

/* Keeps the file last read open although it is a process's, until that process ends. */
void root_keep(struct root *root);

bool root_has(struct root *root, const char *path);

/* The names in a directory, in natural order: node2 before node10. */
struct names {
    char **name;
    size_t count;
    struct text storage;
};
int root_list(struct root *root, struct names *names, const char *format, ...) PRINTF(3, 4);
void names_free(struct names *names);

/* Blames the file last read, and returns -EBADMSG. */
int root_garbled(struct root *root, const char *format, ...) PRINTF(2, 3);
