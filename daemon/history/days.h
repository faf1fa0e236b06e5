/* The files of the stored history: JSON Lines, one file for each day in UTC. The first line names
 * the format, and each other is a record. People keep these files, so every release must read what
 * any wrote. */
#pragma once

#include "lib/text.h"

#define HISTORY_FORMAT "thpmon-history"
#define HISTORY_VERSION 1
#define RECORD_LIMIT (128 * KIB) /* of a line */

/* Who wrote a file. A file need only name the host, so the other two may be empty. */
struct file_origin {
    char host[72];
    char machine[33];   /* derived from /etc/machine-id */
    char directory[48]; /* tells the directory that it was written in from a copy of that */
};

enum file_owner {
    FROM_OTHER_HOST,
    FROM_THIS_HOST,

    /* It came before this host's files, and has only a name to go by. It is read as the past of a
     * renamed host or a replaced pod, and never changed. */
    FROM_EARLIER_NAME
};

/* A day has further parts if its first file is full, another host's, or not understood. */
struct day_file {
    char name[40];
    double day; /* its start, in seconds since 1970 */
    unsigned part;
    uint64_t size;
    struct file_origin origin;
    enum file_owner owner; /* set by day_files_find_owners */
    bool follows_break;    /* its first record is a start of the daemon, or a step of the clock */
    char fault[120];       /* why it is not understood, and must be left alone; or empty */
};

struct day_files {
    struct day_file *file; /* the oldest first */
    size_t count;
};

struct day_file day_file_new(double time, unsigned part);

/* Lists what has the name of a day file, in place of what `files` held. Returns a negative errno if
 * the directory cannot be read. */
int day_files_list(struct day_files *files, int directory);
void day_files_free(struct day_files *files);

/* As openat, but it follows no link and waits for no FIFO. */
int day_file_open(int directory, const char *name, int flags);

/* Appends a file's first line. */
void day_file_header(struct text *text, const struct file_origin *origin);
