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

void day_file_header(struct text *text, const struct file_origin *origin)
{
    cJSON *header = check_alloc(cJSON_CreateObject());

    json_string(header, "format", HISTORY_FORMAT);
    json_count(header, "version", HISTORY_VERSION);
    json_string(header, "host", origin->host);
    json_string(header, "machine", origin->machine);
    json_string(header, "directory", origin->directory);
    json_render(text, header, false);
}

/* NULL for a line that is missing, torn or too long. */
static cJSON *read_object(FILE *stream)
{
    CLEANUP(free_pointer) char *line = check_alloc(malloc(RECORD_LIMIT + 1));

    while (fgets(line, RECORD_LIMIT + 1, stream))
        if (line[strspn(line, " \t\r\n")] || !strchr(line, '\n'))
            return cJSON_Parse(line);
    return NULL;
}

static void read_first_lines(FILE *stream, struct day_file *file)
{
    CLEANUP(json_free) cJSON *header = read_object(stream), *record = NULL;

    if (ferror(stream))
        return FORMAT(file->fault, "%s", strerror(errno));
    if (!streq(json_get_string(header, "format"), HISTORY_FORMAT) ||
        isnan(json_get_real(header, "version")))
        return FORMAT(file->fault, "its first line is not that of thpmon's history");
    if (json_get_real(header, "version") != HISTORY_VERSION)
        return FORMAT(file->fault,
                      "it has version %g of the format, and this thpmon reads version %d",
                      json_get_real(header, "version"), HISTORY_VERSION);
    CLEAN_COPY(file->origin.host, json_get_string(header, "host"));
    CLEAN_COPY(file->origin.machine, json_get_string(header, "machine"));
    CLEAN_COPY(file->origin.directory, json_get_string(header, "directory"));
    record = read_object(stream);
    file->follows_break =
        !record || json_get(record, "start") || json_get(record, "clock_step_seconds");
}

static void inspect(int directory, struct day_file *file)
{
    int fd = day_file_open(directory, file->name, O_RDONLY);
    CLEANUP(close_file) FILE *stream = fd < 0 ? NULL : check_alloc(fdopen(fd, "r"));
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return FORMAT(file->fault, "%s", errno == ELOOP ? "it is a link" : strerror(errno));
    if (!S_ISREG(status.st_mode))
        return FORMAT(file->fault, "it is not a regular file");
    file->size = (uint64_t)status.st_size;
    file->follows_break = true;
    if (file->size)
        read_first_lines(stream, file);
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
