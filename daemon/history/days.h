/* The files of the stored history: JSON Lines, one file for each day in UTC. The first line names
 * the format, and each other is a record. People keep these files, so every release must read what
 * any wrote. */
#pragma once

#include "lib/text.h"

#define HISTORY_FORMAT "thpmon-history"
#define HISTORY_VERSION 1
#define RECORD_LIMIT (128 * KIB) /* of a line */

/* A day has further parts only if its name was taken by a file that is not understood. */
struct day_file {
    char name[40];
    double day; /* its start, in seconds since 1970 */
    unsigned part;
    uint64_t size;
    char host[72];
    char fault[120]; /* why it is not understood, and must be left alone; or empty */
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
void day_file_header(struct text *text, const char *host);
