#include "daemon/history/past.h"

#include <fcntl.h>

#include "daemon/history/origin.h"
#include "daemon/history/record.h"

#define LEAD_IN (FINDINGS_EVERY + 120) /* seconds that are read before the span */
#define LONGEST_MINUTE 100 /* seconds; records that cover more together are not parts of one */
#define MOST_PARTS 16      /* of a minute, among which a repeated one is looked for */
#define MOST_LEFT_OUT (4 * KIB)

/* Until they are in order, `ended` numbers the minutes as they came. */
static void append(struct past *past, struct minute minute)
{
    minute.ended = (double)past->count;
    *APPEND(past->minute, past->count) = minute;
}

void past_add(struct past *past, const struct minute *minute)
{
    struct minute copy = minute_new(minute->time);

    minute_merge(&copy, minute);
    append(past, copy);
}

static bool is_wanted(struct past *past, struct span span, double start, double end)
{
    past->facts.earlier |= end <= span.since;
    past->facts.later |= start >= span.until;
    return !(end <= span.since - LEAD_IN || start >= span.until);
}

/* An object that is no record is the file's first line, or from a later release. */
static void read_line(struct past *past, const char *line, size_t first_of_file, struct span span)
{
    CLEANUP(json_free) cJSON *object = cJSON_ParseWithOpts(line, NULL, true);
    struct minute minute;

    if (!cJSON_IsObject(object)) {
        past->facts.damaged_lines += line[strspn(line, " \t\r\n")] || !strchr(line, '\n');
    } else if (record_read(object,
                           past->count > first_of_file ? &past->minute[past->count - 1] : NULL,
                           &minute)) {
        if (is_wanted(past, span, minute.time, minute.time + 60))
            append(past, minute);
        else
            minute_free(&minute);
    }
}

static int read_file(struct past *past, int directory, const char *name, struct span span)
{
    CLEANUP(free_pointer) char *line = check_alloc(malloc(RECORD_LIMIT + 1));
    int fd = day_file_open(directory, name, O_RDONLY);
    CLEANUP(close_file) FILE *file = fd < 0 ? NULL : check_alloc(fdopen(fd, "r"));
    size_t first = past->count;

    if (!file)
        return errno == ENOENT ? 0 : -errno; /* the daemon has just let it expire */
    while (fgets(line, RECORD_LIMIT + 1, file)) {
        double time = record_time(line);

        if (is_wanted(past, span, time, time + 60))
            read_line(past, line, first, span);
    }
    return ferror(file) ? -errno : 0;
}

/* The latest file that is understood and has that host's name, or any name for "". */
static const struct day_file *latest_file(const struct day_files *files, const char *host)
{
    for (size_t i = files->count; i--;) {
        const struct day_file *file = &files->file[i];

        if (!*file->fault && file->size && (!*host || streq(file->origin.host, host)))
            return file;
    }
    return NULL;
}

static void choose_files(struct day_files *files, int directory, const char *host)
{
    const struct file_origin own = own_origin(directory);
    const bool has_own = day_files_find_owners(files, &own);
    const struct day_file *latest;

    if (host == THIS_HOST || (has_own && !*host))
        return;
    latest = latest_file(files, host);
    if (latest)
        day_files_find_owners(files, &latest->origin);
    for (size_t i = 0; *host && i < files->count; i++)
        if (!latest || files->file[i].owner == FROM_EARLIER_NAME)
            files->file[i].owner = FROM_OTHER_HOST;
}

static void note_name(struct stored_facts *facts, const char *host)
{
    if (!*host || streq(facts->host, host))
        return;
    if (*facts->host)
        list_add(&facts->earlier_names, check_alloc(strdup(facts->host)));
    FORMAT(facts->host, "%s", host);
}

static void note_left_out(struct stored_facts *facts, const struct day_file *file, int error)
{
    if (facts->left_out.length >= MOST_LEFT_OUT)
        return;
    if (error || *file->fault)
        text_printf(&facts->left_out, "%s: %s\n", file->name,
                    error ? strerror(error) : file->fault);
    else
        text_printf(&facts->left_out, "%s: it is from another host, %s\n", file->name,
                    *file->origin.host ? file->origin.host : "which has no name");
}

int past_read(struct past *past, const char *path, const char *host, struct span span)
{
    CLEANUP(close_fd) int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    CLEANUP(day_files_free) struct day_files files = { 0 };
    int r = directory < 0 ? -errno : day_files_list(&files, directory);

    if (r < 0)
        return r;
    choose_files(&files, directory, host);
    for (size_t i = 0; i < files.count; i++) {
        const struct day_file *file = &files.file[i];

        if (file->owner == FROM_OTHER_HOST) {
            if (file->day + DAY > span.since && file->day < span.until)
                note_left_out(&past->facts, file, 0);
            continue;
        }
        past->files++;
        if (!is_wanted(past, span, file->day, file->day + DAY))
            continue;
        note_name(&past->facts, file->origin.host);
        r = read_file(past, directory, file->name, span);
        if (r < 0)
            note_left_out(&past->facts, file, -r);
    }
    return 0;
}

static int compare_minutes(const void *one, const void *other)
{
    const struct minute *a = one, *b = other;
    double difference = a->time != b->time ? a->time - b->time : a->ended - b->ended;

    return (difference > 0) - (difference < 0);
}

/* The time that its readings cover, to the microsecond, tells one record from another. A record is
 * repeated if the daemon still has it, or could not tell that it was written. */
static bool is_repeat(const struct past *past, size_t index)
{
    const struct minute *minute = &past->minute[index];

    for (size_t i = index; i-- && index - i < MOST_PARTS && past->minute[i].time == minute->time;)
        if (minute->seconds > 0 && fabs(past->minute[i].seconds - minute->seconds) < 1e-6)
            return true;
    return false;
}

/* After the clock was set back, two whole minutes can have the same time. Both stay. */
static void join_parts(struct past *past)
{
    size_t kept = 0;

    for (size_t i = 0; i < past->count; i++)
        past->minute[i].ended = is_repeat(past, i) ? NAN : past->minute[i].time + 60;
    for (size_t i = 0; i < past->count; i++) {
        struct minute *minute = &past->minute[i], *last = kept ? &past->minute[kept - 1] : NULL;

        if (isnan(minute->ended)) {
            minute_free(minute);
        } else if (last && last->time == minute->time &&
                   last->seconds + minute->seconds <= LONGEST_MINUTE) {
            minute_merge(last, minute);
            minute_free(minute);
        } else {
            past->minute[kept++] = *minute;
        }
    }
    past->count = kept;
}

struct minutes past_minutes(struct past *past, struct span span)
{
    size_t first = 0;

    if (past->count)
        qsort(past->minute, past->count, sizeof *past->minute, compare_minutes);
    join_parts(past);
    while (first < past->count && past->minute[first].time + 60 <= span.since)
        first++;
    return (struct minutes){ .ring = past->minute,
                             .capacity = past->count,
                             .total = past->count,
                             .first = first,
                             .count = past->count - first,
                             .span = span,
                             .seconds = span.until - span.since,
                             .now = span.until,
                             .stored = &past->facts };
}

void past_free(struct past *past)
{
    for (size_t i = 0; i < past->count; i++)
        minute_free(&past->minute[i]);
    free(past->minute);
    text_free(&past->facts.left_out);
    list_free_items(&past->facts.earlier_names);
}
