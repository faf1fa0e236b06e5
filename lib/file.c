#include "lib/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define PIECE (64 * KIB)

/* Reads to the end, or to just past the limit. Returns a negative errno. */
static int read_all(int fd, size_t limit, double patience, struct text *text)
{
    double end = monotonic() + patience;
    ssize_t got = -1;

    for (text->length = 0; got && text->length <= limit; text->length += (size_t)MAX(got, 0)) {
        double left = end - monotonic();
        char *room = text_room(text, PIECE);

        if (left <= 0 ||
            !poll(&(struct pollfd){ fd, POLLIN }, 1, isinf(left) ? -1 : (int)(1e3 * left)))
            return -ETIME;
        got = read(fd, room, PIECE);
        if (got < 0 && errno != EAGAIN)
            return -errno;
    }
    text->data[text->length] = '\0';
    return 0;
}

bool read_text_file(const char *path, size_t limit, double patience, struct text *text,
                    char error[REASON_SIZE])
{
    CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    int r = fd < 0 || fstat(fd, &status) < 0
                ? -errno
                : read_all(fd, limit, S_ISREG(status.st_mode) ? INFINITY : patience, text);
    char *from;

    if (r == -ETIME)
        return set_error(error, "%.200s: is a pipe or a device, and gave no whole file in %s", path,
                         show_seconds(patience).text);
    if (r < 0)
        return set_error(error, "%.200s: %s", path, strerror(-r));
    if (text->length > limit)
        return set_error(error, "%.200s: larger than the limit of %s", path,
                         show_bytes((double)limit).text);
    if (strlen(text->data) != text->length)
        return set_error(error, "%.200s: is binary or UTF-16: save it as UTF-8 text", path);
    text->length = 0;
    for (from = (char *)skip_prefix(text->data, "\xef\xbb\xbf") ?: text->data; *from; from++)
        if (from[0] != '\r' || from[1] != '\n')
            text->data[text->length++] = *from == '\r' ? '\n' : *from;
    text->data[text->length] = '\0';
    return true;
}

bool is_anonymous_pipe(const char *path)
{
    struct statfs status;

    return statfs(path, &status) == 0 && status.f_type == PIPEFS_MAGIC;
}
