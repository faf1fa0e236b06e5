#include "daemon/history/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "daemon/history/expiry.h"
#include "daemon/history/origin.h"
#include "daemon/history/record.h"
#include "daemon/history/span.h"
#include "lib/log.h"

#define LIST_EVERY 3600  /* seconds */
#define LARGE_STEP 3600  /* seconds; a smaller one costs no day before its time */
#define MOST_PARTS 10000 /* a higher number in a name is not one that we gave */
#define HEADER_ROOM 512
#define LARGEST_FILE (4 * MIB) /* several times a busy day */

struct store store_new(struct store_config config)
{
    return (struct store){
        .config = config, .directory = -1, .listed = -INFINITY, .offset = NAN, .stepped = -INFINITY
    };
}

void store_close(struct store *store)
{
    close_fd(&store->directory);
    store->directory = -1;
    store->listed = -INFINITY;
    day_files_free(&store->files);
}

static int fail(struct store *store, int error, const char *doing, const char *name)
{
    set_error(store->error, "cannot %s %.200s%s%s: %s", doing, store->config.path, *name ? "/" : "",
              name, strerror(error));
    store->listed = -INFINITY;
    return -error;
}

static int make_directories(const char *path)
{
    CLEANUP(free_pointer) char *copy = check_alloc(strdup(path));

    for (char *slash = copy; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(copy, 0700) < 0 && errno != EEXIST && access(copy, F_OK) < 0)
            return mkdir(copy, 0700);
        *slash = '/';
    }
    return mkdir(path, 0700) < 0 && errno != EEXIST ? -1 : 0;
}

/* Somebody may have removed the directory since the last call, or mounted another on it. */
static int open_directory(struct store *store)
{
    const char *path = store->config.path;
    struct stat named, held;
    int error;

    if (fstat(store->directory, &held) == 0 && stat(path, &named) == 0 &&
        held.st_dev == named.st_dev && held.st_ino == named.st_ino)
        return 0;
    store_close(store);
    if (access(path, F_OK) < 0 && make_directories(path) < 0)
        return fail(store, errno, "create", "");
    store->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->directory < 0)
        return fail(store, errno, "open", "");
    store->origin = own_origin(store->directory);
    if (flock(store->directory, LOCK_EX | LOCK_NB) == 0)
        return 0;
    error = errno;
    store_close(store);
    if (error != EWOULDBLOCK)
        return fail(store, error, "lock", "");
    set_error(store->error, "another thpmon keeps its history in %.200s", path);
    return -EBUSY;
}

/* We write no file that is larger. One that is has been added to by something else, and must not
 * push out good days. */
static uint64_t largest_file(const struct store *store)
{
    return MIN(LARGEST_FILE, store->config.max_size);
}

static bool counts_against_limit(const struct store *store, const struct day_file *file)
{
    return file->owner == FROM_THIS_HOST && file->size <= largest_file(store);
}

uint64_t store_size(const struct store *store)
{
    uint64_t size = 0;

    for (size_t i = 0; i < store->files.count; i++)
        if (counts_against_limit(store, &store->files.file[i]))
            size += store->files.file[i].size;
    return size;
}

static int remove_file(struct store *store, struct day_file *file, const char *reason)
{
    if (unlinkat(store->directory, file->name, 0) < 0 && errno != ENOENT)
        return fail(store, errno, "remove", file->name);
    log_message(LOG_NOTICE, "deleted %s/%s: %s", store->config.path, file->name, reason);
    file->owner = FROM_OTHER_HOST; /* and so out of play, until the next listing drops it */
    return 0;
}

/* The last part of that day, if it is ours and has room for the bytes. A file under an earlier name
 * stays as it is, so that its first line holds for all of it. */
static struct day_file *open_part(struct store *store, double day, size_t bytes)
{
    for (size_t i = store->files.count; i--;) {
        struct day_file *file = &store->files.file[i];

        if (file->day != day || file->owner != FROM_THIS_HOST)
            continue;
        if (file->size && !streq(file->origin.host, store->origin.host))
            return NULL;
        return file->size + bytes + HEADER_ROOM <= largest_file(store) ? file : NULL;
    }
    return NULL;
}

/* A step of under a day leaves no gap between the files, so after any step we wait for a day. */
static void expire(struct store *store, double now, double steady)
{
    char reason[REASON_SIZE];

    FORMAT(reason, "it is older than storage.retention, %s",
           show_seconds(store->config.retention).text);
    for (size_t i = 0; steady - store->stepped >= DAY && i < store->files.count; i++) {
        struct day_file *file = &store->files.file[i];

        if (file->owner == FROM_THIS_HOST &&
            day_proven_age(&store->files, file, now) >= store->config.retention)
            remove_file(store, file, reason);
    }
}

/* Removes the oldest files, until there is room for so many bytes more in `open`. */
static int make_room(struct store *store, const struct day_file *open, size_t bytes)
{
    char reason[REASON_SIZE];

    FORMAT(reason, "it is the oldest, and the history has reached storage.max-size, %s",
           show_bytes((double)store->config.max_size).text);
    for (size_t i = 0;
         i < store->files.count && store_size(store) + bytes + HEADER_ROOM > store->config.max_size;
         i++) {
        struct day_file *file = &store->files.file[i];
        int r;

        if (file == open || !counts_against_limit(store, file))
            continue;
        r = remove_file(store, file, reason);
        if (r < 0)
            return r;
        store->evicted_days++;
    }
    return 0;
}

static bool is_as_we_left_it(const struct store *store, const struct day_file *file)
{
    struct stat status;

    return file && fstatat(store->directory, file->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (uint64_t)status.st_size == file->size;
}

static int list_files(struct store *store, double steady)
{
    int r = day_files_list(&store->files, store->directory);

    if (r < 0)
        return fail(store, -r, "read", "");
    day_files_find_owners(&store->files, &store->origin);
    store->listed = steady;
    return 0;
}

/* Its part comes after all others of that day. */
static int create_file(struct store *store, double day)
{
    unsigned part = 0;

    for (size_t i = 0; i < store->files.count; i++)
        if (store->files.file[i].day == day && store->files.file[i].part < MOST_PARTS)
            part = MAX(part, store->files.file[i].part + 1);
    for (;; part++) {
        struct day_file file = day_file_new(day, part);
        CLEANUP(close_fd)
        int fd = day_file_open(store->directory, file.name, O_WRONLY | O_CREAT | O_EXCL);

        if (fd >= 0) {
            fsync(store->directory);
            file.owner = FROM_THIS_HOST;
            *APPEND(store->files.file, store->files.count) = file;
            return 0;
        }
        if (errno != EEXIST)
            return fail(store, errno, "create", file.name);
    }
}

static bool write_durably(int fd, const struct text *text)
{
    for (size_t done = 0; done < text->length;) {
        ssize_t written = write(fd, text->data + done, text->length - done);

        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return fdatasync(fd) == 0;
}

/* A line that a power cut tore is ended, and stays for whoever wants to look at it. */
static int write_line(struct store *store, struct day_file *file, const char *line)
{
    CLEANUP(close_fd) int fd = day_file_open(store->directory, file->name, O_RDWR | O_APPEND);
    CLEANUP(text_free) struct text text = { 0 };
    char last = '\n';

    if (fd < 0 || (file->size && pread(fd, &last, 1, (off_t)file->size - 1) < 0))
        return fail(store, errno, "write", file->name);
    if (!file->size) {
        file->origin = store->origin;
        day_file_header(&text, &file->origin);
    }
    text_printf(&text, "%s%s", last == '\n' ? "" : "\n", line);
    if (!write_durably(fd, &text)) {
        int error = errno;

        (void)!ftruncate(fd, (off_t)file->size); /* or else it is one more torn line */
        return fail(store, error, "write", file->name);
    }
    store->torn_lines += last != '\n';
    file->size += text.length;
    return 0;
}

static void watch_clock(struct store *store, double now, double steady)
{
    if (fabs(now - steady - store->offset) > LARGE_STEP)
        store->stepped = steady;
    store->offset = now - steady;
}

int store_append(struct store *store, const char *line, double now, double steady)
{
    double day = floor(record_time(line) / DAY) * DAY;
    const size_t bytes = strlen(line);
    struct day_file *file;
    int r;

    watch_clock(store, now, steady);
    if (isnan(day) || bytes > RECORD_LIMIT)
        return fail(store, EBADMSG, "add a record to", "");
    r = open_directory(store);
    if (r < 0)
        return r;
    if (steady - store->listed >= LIST_EVERY ||
        !is_as_we_left_it(store, open_part(store, day, bytes))) {
        r = list_files(store, steady);
        if (r < 0)
            return r;
        expire(store, now, steady);
    }
    r = make_room(store, open_part(store, day, bytes), bytes);
    if (r == 0 && !open_part(store, day, bytes))
        r = create_file(store, day);
    file = open_part(store, day, bytes);
    return r || !file ? r : write_line(store, file, line);
}
