#include "daemon/serve/scanner.h"

#include <ctype.h>
#include <linux/capability.h>

#include "daemon/settings/open_host.h"
#include "lib/log.h"
#include "lib/privileges.h"

_Static_assert(SOURCE_COUNT <= MAX_LAUNCHER_JOBS, "a job for each source");

/* The storage of `previous` follows, and then the patterns to include, each with its NUL. */
struct scan_request {
    struct collector_options options; /* its pointers mean nothing to the scan */
    char log_level[16];
    struct cgroup_scan previous; /* only for a scan of cgroups */
    size_t previous_length;
};

static void add_string(struct text *request, const char *string)
{
    text_add(request, string, strlen(string) + 1);
}

void scanner_request(const struct sources *sources, enum source_id id, struct text *request)
{
    const char *const *include = sources->options.cgroups.include;
    struct scan_request head = { .options = sources->options };
    const struct cgroup_scan *previous = &sources->facts.cgroups;
    const bool has_previous = id == SOURCE_cgroups && previous->cgroup;

    FORMAT(head.log_level, "%s", log_level());
    if (has_previous) {
        head.previous = *previous;
        head.previous_length = (size_t)((char *)(previous->memos.memo + previous->memos.count) -
                                        (char *)previous->cgroup);
    }
    text_add(request, (const char *)&head, sizeof head);
    if (has_previous)
        text_add(request, (const char *)previous->cgroup, head.previous_length);
    for (size_t i = 0; include && include[i]; i++)
        add_string(request, include[i]);
}

static bool read_request(struct text *request)
{
    char piece[64 * KIB];
    ssize_t got;

    while ((got = read(STDIN_FILENO, piece, sizeof piece)) > 0)
        text_add(request, piece, (size_t)got);
    return got == 0 && request->length >= sizeof(struct scan_request);
}

/* The options borrow from `include` and from the request. */
static bool apply_request(struct text *request, struct collector_options *options,
                          struct list *include)
{
    struct scan_request *head = (struct scan_request *)request->data;

    if (head->previous_length > request->length - sizeof *head ||
        !cgroup_scan_attach(&head->previous, (char *)(head + 1), head->previous_length))
        return false;
    head->log_level[sizeof head->log_level - 1] = '\0';
    if (log_is_level(head->log_level))
        log_set_level(head->log_level);
    for (size_t at = sizeof *head + head->previous_length; at < request->length;
         at += strlen(request->data + at) + 1)
        list_add(include, request->data + at);
    head->options.pod_links = options->pod_links;
    *options = head->options;
    options->cgroups.include = include->item;
    options->cgroups.previous = &head->previous;
    options->cgroups.sibling_rounds_only = true;
    return true;
}

static int run_scan(unsigned job, const void *settings)
{
    CLEANUP(list_free) struct list include = { 0 };
    CLEANUP(text_free) struct text request = { 0 }, reading = { 0 };
    CLEANUP(root_close) struct root root;
    CLEANUP(sources_free) struct sources sources;

    if (!open_host(settings, &root, &sources) || job >= SOURCE_COUNT ||
        !source_is_scan((enum source_id)job) || !read_request(&request) ||
        !apply_request(&request, &sources.options, &include))
        return EXIT_FAILURE;
    if (job != SOURCE_cgroups)
        sources.options.cgroups.previous = NULL; /* a scan with capabilities trusts no record */
    sources.disabled = 0;                        /* a reload may have turned it on */
    source_read(&sources, (enum source_id)job);
    source_pack(&sources, (enum source_id)job, &reading);
    if (fwrite(reading.data, 1, reading.length, stdout) != reading.length || fflush(stdout) != 0)
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}

/* A kernel thread has no mappings, and so tells nothing. */
static bool can_read_anothers_mappings(struct root *root, const char *pid)
{
    char path[ROOT_PATH_SIZE];
    struct stat status;

    FORMAT(path, "proc/%s", pid);
    return isdigit((unsigned char)*pid) && root_stat(root, path, &status) == 0 &&
           status.st_uid != geteuid() && root_read_bytes(root, 1, "%s/maps", path) == 0 &&
           root->content.length > 0;
}

/* No version tells, since distributions backport. So it is tried on processes of other users. */
static bool perfmon_opens_mappings(const struct settings *settings)
{
    CLEANUP(root_close) struct root root;
    CLEANUP(names_free) struct names pids = { 0 };

    if (root_open_live(&root, settings->procfs, settings->sysfs) == 0 &&
        has_capability(CAP_PERFMON) && !has_capability(CAP_SYS_PTRACE))
        root_list_directories(&root, &pids, "proc/.");
    for (size_t i = 0; i < pids.count; i++)
        if (can_read_anothers_mappings(&root, pids.name[i]))
            return true;
    return false;
}

struct launcher_jobs scanner_jobs(const struct settings *settings)
{
    struct launcher_jobs jobs = { .child_name = "thpmon-scan", .run = run_scan, .data = settings };
    const unsigned useless = perfmon_opens_mappings(settings) ? 0 : KEEP_PERFMON;

    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        jobs.capabilities[id] = source_table[id].capabilities & ~useless;
    return jobs;
}
