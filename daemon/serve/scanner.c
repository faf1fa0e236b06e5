#include "daemon/serve/scanner.h"

#include <linux/capability.h>

#include "daemon/settings/open_host.h"
#include "lib/log.h"
#include "lib/privileges.h"

_Static_assert(SOURCE_COUNT <= MAX_LAUNCHER_JOBS, "a job for each source");

/* Strings follow, each with its NUL: the patterns to include, then the paths that are exported. */
struct scan_request {
    struct collector_options options; /* its pointers mean nothing to the scan */
    char log_level[16];
    size_t include_count;
};

static void add_string(struct text *request, const char *string)
{
    text_add(request, string, strlen(string) + 1);
}

void scanner_request(const struct sources *sources, struct text *request)
{
    const struct cgroup_scan *exported = &sources->facts.cgroups;
    const char *const *include = sources->options.cgroups.include;
    struct scan_request head = { .options = sources->options };

    FORMAT(head.log_level, "%s", log_level());
    while (include && include[head.include_count])
        head.include_count++;
    text_add(request, (const char *)&head, sizeof head);
    for (size_t i = 0; include && include[i]; i++)
        add_string(request, include[i]);
    for (size_t i = 0; i < exported->count; i++)
        add_string(request, exported->cgroup[i].path);
}

static bool read_request(struct text *request)
{
    char piece[4096];
    ssize_t got;

    while ((got = read(STDIN_FILENO, piece, sizeof piece)) > 0)
        text_add(request, piece, (size_t)got);
    return got == 0 && request->length >= sizeof(struct scan_request);
}

/* The options borrow from the lists, and those from the request. */
static void apply_request(const struct text *request, struct collector_options *options,
                          struct list *include, struct list *previous)
{
    struct scan_request head;

    memcpy(&head, request->data, sizeof head);
    head.log_level[sizeof head.log_level - 1] = '\0';
    if (log_is_level(head.log_level))
        log_set_level(head.log_level);
    for (size_t at = sizeof head; at < request->length; at += strlen(request->data + at) + 1)
        list_add(include->count < head.include_count ? include : previous, request->data + at);
    head.options.pod_links = options->pod_links;
    *options = head.options;
    options->cgroups.include = include->item;
    options->cgroups.previous = previous->item;
    options->cgroups.sibling_rounds_only = true;
}

static int run_scan(unsigned job, const void *settings)
{
    CLEANUP(list_free) struct list include = { 0 }, previous = { 0 };
    CLEANUP(text_free) struct text request = { 0 }, reading = { 0 };
    CLEANUP(root_close) struct root root;
    CLEANUP(sources_free) struct sources sources;

    if (!open_host(settings, &root, &sources) || job >= SOURCE_COUNT ||
        !source_is_scan((enum source_id)job) || !read_request(&request))
        return EXIT_FAILURE;
    apply_request(&request, &sources.options, &include, &previous);
    sources.disabled = 0; /* a reload may have turned it on */
    source_read(&sources, (enum source_id)job);
    source_pack(&sources, (enum source_id)job, &reading);
    if (fwrite(reading.data, 1, reading.length, stdout) != reading.length || fflush(stdout) != 0)
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

/* No version tells, since distributions backport. So it is tried on a process of another user. */
static bool perfmon_opens_mappings(const struct settings *settings)
{
    CLEANUP(root_close) struct root root;
    CLEANUP(close_fd) int fd = -1;

    if (root_open_live(&root, settings->procfs, settings->sysfs) == 0 &&
        !has_capability(CAP_SYS_PTRACE))
        fd = root_open_file(&root, "proc/1/smaps");
    return fd >= 0;
}

struct launcher_jobs scanner_jobs(const struct settings *settings)
{
    struct launcher_jobs jobs = { .child_name = "thpmon-scan", .run = run_scan, .data = settings };
    const unsigned useless = perfmon_opens_mappings(settings) ? 0 : KEEP_PERFMON;

    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        jobs.capabilities[id] = source_table[id].capabilities & ~useless;
    return jobs;
}
