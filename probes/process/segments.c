#include "probes/process/segments.h"

struct segment_reader {
    segment_handler *handler;
    void *data;
};

/* "key shmid perms size cpid lpid nattch uid gid cuid cgid atime dtime ctime rss swap" */
static int on_line(void *data, char *line)
{
    enum {
        SIZE_COLUMN = 3,
        ATTACHED_COLUMN = 6,
        RSS_COLUMN = 14
    };
    const struct segment_reader *reader = data;
    double column[RSS_COLUMN + 1];
    size_t count = 0;

    for (char *word; count < LENGTH(column) && (word = strtok_r(line, " ", &line));)
        column[count++] = strtod(word, NULL);
    if (count == LENGTH(column) && column[SIZE_COLUMN] > 0)
        reader->handler(reader->data, &(struct segment){ column[SIZE_COLUMN], column[RSS_COLUMN],
                                                         column[ATTACHED_COLUMN] > 0 });
    return 0;
}

int segments_read(struct root *root, segment_handler *handler, void *data)
{
    return root_read_lines(root, on_line, &(struct segment_reader){ handler, data },
                           "proc/sysvipc/shm");
}
