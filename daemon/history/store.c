#include "daemon/history/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "daemon/history/record.h"
#include "daemon/history/span.h"

#define LIST_EVERY 3600 /* seconds */
#define LARGE_STEP 3600 /* seconds; a smaller one costs no day before its time */
#define MOST_PARTS 100
#define HEADER_ROOM 512

struct store store_new(struct store_config config)
{
    return (struct store){
        .config = config, .directory = -1, .listed = -INFINITY, .started = NAN, .stepped = -INFINITY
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
    if (flock(store->directory, LOCK_EX | LOCK_NB) == 0)
        return 0;
    error = errno;
    store_close(store);
    if (error != EWOULDBLOCK)
        return fail(store, error, "lock", "");
    set_error(store->error, "another thpmon keeps its history in %.200s", path);
    return -EBUSY;
}

uint64_t store_size(const struct store *store)
{
    uint64_t size = 0;

    for (size_t i = 0; i < store->files.count; i++)
        if (!*store->files.file[i].fault)
            size += store->files.file[i].size;
    return size;
}

static int remove_file(struct store *store, struct day_file *file)
{
    if (unlinkat(store->directory, file->name, 0) < 0 && errno != ENOENT)
        return fail(store, errno, "remove", file->name);
    FORMAT(file->fault, "removed");
    return 0;
}

static struct day_file *find_file(struct store *store, double day)
{
    for (size_t i = store->files.count; i--;)
        if (store->files.file[i].day == day && !*store->files.file[i].fault)
            return &store->files.file[i];
    return NULL;
}

/* A clock that is ahead makes every day look old. So after a step, and after a start with no record
 * of yesterday, it must first hold for a day. */
static void expire(struct store *store, double now, double steady)
{
    if (steady - store->stepped < DAY ||
        (steady - store->started < DAY && !find_file(store, (floor(now / DAY) - 1) * DAY)))
        return;
    for (size_t i = 0; i < store->files.count; i++) {
        struct day_file *file = &store->files.file[i];

        if (!*file->fault && file->day + DAY <= now - store->config.retention)
            remove_file(store, file);
    }
}

/* The day farthest from this one goes first: a wrong clock can have left one in the future. */
static int make_room(struct store *store, double day, size_t bytes)
{
    while (store_size(store) + bytes + HEADER_ROOM > store->config.max_size) {
        struct day_file *farthest = NULL;
        int r;

        for (size_t i = 0; i < store->files.count; i++) {
            struct day_file *file = &store->files.file[i];

            if (!*file->fault && fabs(file->day - day) > (farthest ? fabs(farthest->day - day) : 0))
                farthest = file;
        }
        if (!farthest) {
            set_error(store->error, "this day alone has reached storage.max-size, %s",
                      show_bytes((double)store->config.max_size).text);
            store->listed = -INFINITY;
            return -EDQUOT;
        }
        r = remove_file(store, farthest);
        if (r < 0)
            return r;
        store->evicted_days++;
    }
    return 0;
}

/* Whether the day's file is as we left it. */
static bool is_unchanged(struct store *store, double day)
{
    const struct day_file *file = find_file(store, day);
    struct stat status;

    return file && fstatat(store->directory, file->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (uint64_t)status.st_size == file->size;
}

static int create_file(struct store *store, double day)
{
    for (unsigned part = 0;; part++) {
        struct day_file file = day_file_new(day, part);
        CLEANUP(close_fd)
        int fd = day_file_open(store->directory, file.name, O_WRONLY | O_CREAT | O_EXCL);

        if (fd >= 0) {
            fsync(store->directory);
            *APPEND(store->files.file, store->files.count) = file;
            return 0;
        }
        if (errno != EEXIST || part == MOST_PARTS)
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
    if (!file->size)
        day_file_header(&text, store->config.host);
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
    if (isnan(store->started))
        store->started = steady;
    else if (fabs(now - steady - store->offset) > LARGE_STEP)
        store->stepped = steady;
    store->offset = now - steady;
}

int store_append(struct store *store, const char *line, double now, double steady)
{
    double day = floor(record_time(line) / DAY) * DAY;
    struct day_file *file;
    int r;

    watch_clock(store, now, steady);
    if (isnan(day) || strlen(line) > RECORD_LIMIT)
        return fail(store, EBADMSG, "add a record to", "");
    r = open_directory(store);
    if (r < 0)
        return r;
    if (steady - store->listed >= LIST_EVERY || !is_unchanged(store, day)) {
        r = day_files_list(&store->files, store->directory);
        if (r < 0)
            return fail(store, -r, "read", "");
        store->listed = steady;
        expire(store, now, steady);
    }
    r = make_room(store, day, strlen(line));
    if (r == 0 && !find_file(store, day))
        r = create_file(store, day);
    file = find_file(store, day);
    return r || !file ? r : write_line(store, file, line);
}
