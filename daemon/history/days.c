#include "daemon/history/days.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/history/span.h"
#include "lib/json.h"

#define PREFIX "thpmon-"

struct day_file day_file_new(double time, unsigned part)
{
    struct day_file file = { .day = floor(time / DAY) * DAY, .part = part };

    FORMAT(file.name, PREFIX "%.10s%s%.0u.jsonl", show_time(file.day).text, part ? "_" : "", part);
    return file;
}

static bool parse_name(const char *name, struct day_file *file)
{
    const char *rest = skip_prefix(name, PREFIX), *suffix = strchr(name, '_');
    char date[sizeof "1970-01-01"];
    double day;

    FORMAT(date, "%s", rest ?: "");
    if (parse_time(date, &day) < 0)
        return false;
    *file = day_file_new(day, suffix ? (unsigned)strtoul(suffix + 1, NULL, 10) : 0);
    return streq(file->name, name);
}

int day_file_open(int directory, const char *name, int flags)
{
    return openat(directory, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY, 0600);
}

void day_file_header(struct text *text, const char *host)
{
    cJSON *header = check_alloc(cJSON_CreateObject());

    json_string(header, "format", HISTORY_FORMAT);
    json_count(header, "version", HISTORY_VERSION);
    json_string(header, "host", host);
    json_render(text, header, false);
}

/* A power cut can leave a new file empty, and such a one is ours. */
static void inspect(int directory, struct day_file *file)
{
    CLEANUP(close_fd) int fd = day_file_open(directory, file->name, O_RDONLY);
    CLEANUP(json_free) cJSON *header = NULL;
    char head[1024] = "";
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return FORMAT(file->fault, "%s", errno == ELOOP ? "it is a link" : strerror(errno));
    if (!S_ISREG(status.st_mode))
        return FORMAT(file->fault, "it is not a regular file");
    file->size = (uint64_t)status.st_size;
    if (!file->size)
        return;
    if (read(fd, head, sizeof head - 1) < 0)
        return FORMAT(file->fault, "%s", strerror(errno));
    header = cJSON_Parse(head);
    if (!streq(json_get_string(header, "format"), HISTORY_FORMAT) ||
        isnan(json_get_real(header, "version")))
        FORMAT(file->fault, "its first line is not that of thpmon's history");
    else if (json_get_real(header, "version") != HISTORY_VERSION)
        FORMAT(file->fault, "it has version %g of the format, and this thpmon reads version %d",
               json_get_real(header, "version"), HISTORY_VERSION);
    else
        CLEAN_COPY(file->host, json_get_string(header, "host"));
}

static int compare_files(const void *one, const void *other)
{
    const struct day_file *a = one, *b = other;

    return strverscmp(a->name, b->name);
}

int day_files_list(struct day_files *files, int directory)
{
    struct dirent **entries;
    int count = scandirat(directory, ".", &entries, NULL, NULL);
    struct day_file file;

    if (count < 0)
        return -errno;
    day_files_free(files);
    for (int i = 0; i < count; i++) {
        if (parse_name(entries[i]->d_name, &file)) {
            inspect(directory, &file);
            *APPEND(files->file, files->count) = file;
        }
        free(entries[i]);
    }
    free(entries);
    if (files->count)
        qsort(files->file, files->count, sizeof file, compare_files);
    return 0;
}

void day_files_free(struct day_files *files)
{
    free(files->file);
    *files = (struct day_files){ 0 };
}
