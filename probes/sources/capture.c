#include "config.h"

#include "probes/sources/capture.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "probes/counters/collector.h"

#define MANIFEST_DRAFT CAPTURE_MANIFEST ".new"

static int fail(struct capture *capture, const char *path)
{
    capture->status = -errno;
    FORMAT(capture->error, "%.200s%s%.200s: %s", capture->directory, *path ? "/" : "", path,
           errno == ENOTEMPTY ? "is not empty, and a capture never overwrites" : strerror(errno));
    return capture->status;
}

static void make_parents(struct capture *capture, const char *path)
{
    char parent[ROOT_PATH_SIZE];

    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        FORMAT(parent, "%.*s", (int)(slash - path), path);
        if (mkdirat(capture->fd, parent, 0777) == 0)
            list_add(&capture->made, check_alloc(strdup(parent)));
    }
}

/* A file that is read twice keeps its first content, unless it is one to append to. */
static void save(struct capture *capture, const char *path, const char *content, bool append)
{
    CLEANUP(close_file) FILE *file = NULL;
    int fd;

    if (capture->status < 0)
        return;
    make_parents(capture, path);
    fd = openat(capture->fd, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0) {
        list_add(&capture->made, check_alloc(strdup(path)));
        capture->files++;
    } else if (errno == EEXIST && append) {
        fd = openat(capture->fd, path, O_WRONLY | O_APPEND | O_CLOEXEC);
    } else if (errno == EEXIST) {
        return;
    }
    if (fd < 0 || !(file = fdopen(fd, "a")) || fputs(content, file) < 0 || fflush(file) != 0)
        fail(capture, path);
}

static void keep_memory_options(struct text *kept, char *rest)
{
    for (const char *option; (option = next_memory_option(&rest));)
        text_printf(kept, "%s%s", kept->length ? " " : "", option);
    text_put(kept, "\n");
}

/* Some boards show a serial number here. */
static void keep_cpu_model(struct text *kept, char *rest)
{
    for (const char *line; (line = next_line(&rest));) {
        bool last = skip_prefix(line, "model name") || skip_prefix(line, "cpu\t") ||
                    skip_prefix(line, "CPU part");

        if (last || skip_prefix(line, "CPU implementer"))
            text_printf(kept, "%s\n", line);
        if (last)
            return;
    }
}

static void observe(void *data, const char *path, const struct text *file)
{
    const char *content = text_string(file);
    CLEANUP(free_pointer) char *copy = check_alloc(strdup(content));
    CLEANUP(text_free) struct text kept = { 0 };
    const char *in_proc = skip_prefix(path, "proc/");
    struct capture *capture = data;

    if (streq(path, "proc/cmdline")) {
        keep_memory_options(&kept, copy);
    } else if (streq(path, "proc/cpuinfo")) {
        keep_cpu_model(&kept, copy);
    } else if (streq(path, "proc/version")) {
        text_printf(&kept, "%.*s\n", (int)strcspn(content, "(\n"), content); /* then its builder */
    } else if (streq(strrchr(path, '/') ?: "", "/cgroup.procs") ||
               skip_prefix(path, "proc/self/")) {
        return;
    } else if (in_proc && isdigit((unsigned char)*in_proc)) {
        char pid[24];

        if (!streq(strchrnul(in_proc, '/'), "/stat") || !is_watched_kthread(content) ||
            faccessat(capture->fd, path, F_OK, 0) == 0)
            return;
        FORMAT(pid, "%.*s ", (int)strcspn(in_proc, "/"), in_proc);
        save(capture, KTHREAD_LIST, pid, true);
        text_put(&kept, content);
    } else {
        text_put(&kept, content);
    }
    save(capture, path, text_string(&kept), false);
}

static int is_entry(const struct dirent *entry)
{
    return !streq(entry->d_name, ".") && !streq(entry->d_name, "..");
}

int capture_begin(struct capture *capture, struct root *root, const char *directory)
{
    CLEANUP(free_pointer) struct dirent **entries = NULL;
    int count;

    *capture = (struct capture){ directory, .made_directory = mkdir(directory, 0777) == 0 };
    if (!capture->made_directory && errno != EEXIST)
        return fail(capture, "");
    count = scandir(directory, &entries, is_entry, NULL);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    if (count > 0)
        errno = ENOTEMPTY;
    if (count || (capture->fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail(capture, "");
    save(capture, CAPTURE_MANIFEST, CAPTURE_UNFINISHED " 1\n", false);
    root->observer = observe;
    root->observer_data = capture;
    return 0;
}

int capture_end(struct capture *capture, struct root *root, const struct host *host)
{
    char manifest[256];

    root->observer = NULL;
    FORMAT(manifest,
           "format %d\npage_size %" PRIu64 "\nthp_size %" PRIu64 "\ntime %s\n"
           "version " PACKAGE_VERSION "\n",
           CAPTURE_FORMAT, host->page_size, host->thp_size, show_time(wall_clock()).text);
    save(capture, MANIFEST_DRAFT, manifest, false);
    if (capture->status == 0 &&
        renameat(capture->fd, MANIFEST_DRAFT, capture->fd, CAPTURE_MANIFEST) < 0)
        fail(capture, CAPTURE_MANIFEST);
    capture->files--; /* the manifest was saved twice */
    for (size_t i = capture->made.count; capture->status < 0 && i--;)
        if (unlinkat(capture->fd, capture->made.item[i], 0) < 0)
            unlinkat(capture->fd, capture->made.item[i], AT_REMOVEDIR);
    if (capture->status < 0 && capture->made_directory)
        rmdir(capture->directory);
    list_free_items(&capture->made);
    close(capture->fd);
    return capture->status;
}
