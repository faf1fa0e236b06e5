#include "daemon/render/top.h"

#include "daemon/render/text/table.h"
#include "probes/cgroup/identity.h"

/* A stalled share of the time is tinted from where it shows in a service's slowest requests, and
 * from where it costs throughput. A single stall is tinted from where a person notices it. */
#define WARN_SHARE 0.01
#define BAD_SHARE 0.1
#define BAD_STALL_SECONDS 0.1

#define ELLIPSIS "..."
#define SHORTEST_PATH 12 /* a shorter end of a path no longer tells services apart */
#define PIPE_WIDTH 100   /* for sentences, where there is no screen to fit */

struct top_frame {
    const cJSON *document, *earlier;
    size_t path_width; /* 0 for no limit */
};

static void bytes_cell(struct table *table, const cJSON *row, const char *key)
{
    double bytes = json_get_real(row, key);

    table_text(table, bytes > 0 ? show_bytes(bytes).text : "");
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* A long path loses its start, since the end names the service. */
static void path_cell(struct table *table, const struct top_frame *frame, const cJSON *row)
{
    const struct cgroup_title title = cgroup_title(json_get_string(row, "cgroup"));
    const char *path = title.text;
    size_t length = strlen(path);

    if (!frame->path_width || length <= frame->path_width) {
        table_cell(table, DIM, "%s", path);
        return;
    }
    for (path += length - frame->path_width + strlen(ELLIPSIS); continues_character(*path);)
        path++;
    table_cell(table, DIM, ELLIPSIS "%s", path);
}

static bool same_key(const cJSON *a, const cJSON *b, const char *key)
{
    return streq(json_get_string(a, key), json_get_string(b, key));
}

static double watched(const cJSON *document)
{
    return document ? json_get_real(json_get(document, "window"), "seconds") : 0;
}

/* The share of the last interval that the task spent stalled. Each of its threads adds to it. */
static double recent_share(const struct top_frame *frame, const cJSON *task)
{
    double seconds = json_get_real(task, "seconds");
    const cJSON *old;

    cJSON_ArrayForEach (old, json_get(frame->earlier, "tasks")) {
        if (same_key(old, task, "comm") && same_key(old, task, "cgroup") &&
            same_key(old, task, "kind")) {
            seconds -= json_get_real(old, "seconds");
            break;
        }
    }
    return seconds / (watched(frame->document) - watched(frame->earlier));
}

static enum tint share_tint(double share)
{
    if (share >= BAD_SHARE)
        return BAD;
    if (share >= WARN_SHARE)
        return WARN;
    return share > 0 ? PLAIN : DIM;
}

static void add_task(struct table *table, const struct top_frame *frame, const cJSON *row)
{
    double share = recent_share(frame, row);

    table_text(table, *json_get_string(row, "cgroup") ? json_get_string(row, "comm") : "(others)");
    table_text(table, json_get_string(row, "kind"));
    table_cell(table, share_tint(share), "%.1f%%", 100 * share);
    table_cell(table, PLAIN, "%.0f", json_get_real(row, "count"));
    table_text(table, show_seconds(json_get_real(row, "seconds")).text);
    path_cell(table, frame, row);
}

static void add_event(struct table *table, const struct top_frame *frame, const cJSON *row)
{
    double seconds = json_get_real(row, "seconds"), order = json_get_real(row, "order");

    (void)frame;
    table_cell(table, DIM, "%.8s", strchrnul(json_get_string(row, "time"), 'T') + 1);
    table_cell(table, PLAIN, "%.0f", json_get_real(row, "pid"));
    table_text(table, json_get_string(row, "comm"));
    table_text(table, json_get_string(row, "kind"));
    table_text(table, isnan(order) ? "" : show_real(order).text);
    table_cell(table, seconds >= BAD_STALL_SECONDS ? BAD : PLAIN, "%s", show_seconds(seconds).text);
    table_text(table, json_get_string(row, "outcome"));
}

static void add_huge(struct table *table, const cJSON *row)
{
    bytes_cell(table, row, "thp_anon_bytes");
    bytes_cell(table, row, "thp_shmem_bytes");
    bytes_cell(table, row, "thp_file_bytes");
    bytes_cell(table, row, "hugetlb_bytes");
}

static void add_process(struct table *table, const struct top_frame *frame, const cJSON *row)
{
    table_cell(table, PLAIN, "%.0f", json_get_real(row, "pid"));
    table_text(table, json_get_string(row, "comm"));
    bytes_cell(table, row, "resident_bytes");
    add_huge(table, row);
    path_cell(table, frame, row);
}

static void add_cgroup(struct table *table, const struct top_frame *frame, const cJSON *row)
{
    double share = json_get_real(row, "thp_anon_bytes") / json_get_real(row, "anon_bytes");

    bytes_cell(table, row, "usage_bytes");
    bytes_cell(table, row, "limit_bytes");
    bytes_cell(table, row, "anon_bytes");
    if (isfinite(share))
        table_cell(table, PLAIN, "%.0f%%", 100 * share);
    else
        table_text(table, "");
    add_huge(table, row);
    path_cell(table, frame, row);
}

static void add_service(struct table *table, const struct top_frame *frame, const cJSON *row)
{
    CLEANUP(text_free) struct text sizes = { 0 };
    const cJSON *share;

    (void)frame;
    cJSON_ArrayForEach (share, json_get(row, "sizes"))
        text_printf(&sizes, "%s%s in %s", sizes.length ? ", " : "",
                    show_bytes(json_get_real(share, "bytes")).text,
                    show_bytes(json_get_real(share, "page_size_bytes")).text);
    table_text(table, json_get_string(row, "name"));
    table_text(table, text_string(&sizes));
}

#define HUGE_TITLES "ANON THP|SHMEM THP|FILE THP|HUGETLB"

static const struct top_section {
    const char *key, *heading, *if_empty, *titles, *align;
    void (*add)(struct table *table, const struct top_frame *frame, const cJSON *row);
    bool newest_first;
} sections[] = {
    { "tasks", "Stalls", "none", "PROCESS|KIND|NOW|COUNT|TIME|CGROUP", "llrrrl", add_task },
    { "events", "Long stalls", NULL, "UTC|PID|PROCESS|KIND|ORDER|TIME|OUTCOME", "lrllrrl",
      add_event, true },
    { "holders", "Huge pages by process", "none", "PID|PROCESS|RESIDENT|" HUGE_TITLES "|CGROUP",
      "rlrrrrrl", add_process },
    { "cgroups", "Huge pages by cgroup", NULL, "USAGE|LIMIT|ANON|IN THP|" HUGE_TITLES "|CGROUP",
      "rrrrrrrrl", add_cgroup },
    { "services", "Page sizes by service", NULL, "SERVICE|MEMORY IN PAGES OF EACH SIZE", "ll",
      add_service },
};

static void render_section(struct text *text, const struct top_section *section,
                           const struct top_frame *frame, size_t most, bool colour)
{
    const cJSON *rows = json_get(frame->document, section->key);
    size_t count = (size_t)cJSON_GetArraySize(rows);
    struct table table = { section->align };

    if (!rows || (!count && !section->if_empty))
        return;
    text_put(text, "\n");
    text_tinted(text, BOLD, colour, section->heading);
    if (!count) {
        text_printf(text, ": %s\n", section->if_empty);
        return;
    }
    text_printf(text, count > most ? " (%zu of %zu)\n" : "\n", most, count);
    table_titles(&table, section->titles);
    for (size_t i = 0; i < MIN(count, most); i++)
        section->add(&table, frame,
                     cJSON_GetArrayItem(rows, (int)(section->newest_first ? count - 1 - i : i)));
    table_render(text, &table, 2, colour);
}

static void render_head(struct text *text, const cJSON *document, const struct screen *screen)
{
    const char *reason = json_get_string(document, "not_traced");
    double unreadable = json_get_real(document, "unreadable_processes");
    size_t width = screen->width ? screen->width : PIPE_WIDTH;
    const cJSON *round;
    char line[200];

    text_tinted(text, BOLD, screen->colour, "thpmon top");
    if (!*reason)
        text_printf(text, ", %.0f s of stalls", watched(document));
    text_put(text, screen->height ? " (q quits)\n" : "\n");
    if (*reason)
        text_wrap(text, "Stalls are not traced: ", reason, width);
    FORMAT(line,
           "%.0f process%s could not be read, for lack of permission or time. The cgroups' totals "
           "still include all THPs.",
           unreadable, unreadable == 1 ? "" : "es");
    if (unreadable > 0)
        text_wrap(text, "", line, width);
    cJSON_ArrayForEach (round, json_get(document, "own_rounds")) {
        FORMAT(
            line, "thpmon's own round (pid %.0f) is running. Its stalls and its %s are left out.",
            json_get_real(round, "pid"),
            show_bytes(json_get_real(round, "anon_bytes") + json_get_real(round, "hugetlb_bytes"))
                .text);
        text_wrap(text, "", line, width);
    }
}

/* Counts the lines, and the characters of the longest, without colour sequences. */
static void measure(const char *text, size_t *height, size_t *width)
{
    size_t column = 0;

    for (*height = *width = 0; *text; text++) {
        if (*text == '\033') {
            text += strcspn(text, "m");
        } else if (*text == '\n') {
            ++*height;
            column = 0;
        } else if (!continues_character(*text) && ++column > *width) {
            *width = column;
        }
    }
}

/* Shortens the paths until the table fits across, but not below SHORTEST_PATH. */
static void fit_section(struct text *text, const struct top_section *section,
                        struct top_frame frame, size_t most, const struct screen *screen)
{
    const size_t start = text->length;
    size_t height, width;

    for (frame.path_width = screen->width;; frame.path_width -= 2) {
        text->length = start;
        text_put(text, "");
        render_section(text, section, &frame, most, screen->colour);
        measure(text->data + start, &height, &width);
        if (width <= screen->width || frame.path_width <= SHORTEST_PATH)
            return;
    }
}

void top_render(struct text *text, const cJSON *document, const cJSON *earlier,
                const struct screen *screen)
{
    const struct top_frame frame = { document, earlier };
    size_t most = screen->height ? MIN(screen->rows, screen->height) : screen->rows;
    size_t height, width;

    do {
        text->length = 0;
        render_head(text, document, screen);
        for (size_t i = 0; i < LENGTH(sections); i++)
            fit_section(text, &sections[i], frame, most, screen);
        measure(text->data, &height, &width);
    } while (screen->height && height > screen->height && --most);
}
