#include "probes/services/inspect.h"

#include "probes/host/trial_mark.h"
#include "probes/process/zeroes.h"
#include "probes/services/mappings.h"
#include "probes/services/totals.h"

/* For the smaps of all services. Beyond it, a service's other processes are taken to be alike. */
#define SECONDS_ALLOWED 1.0

/* With less of a service's memory read, the totals say more than the mappings. */
#define LEAST_READ 0.9

#define MOST_ASKED_FOR_TRIAL 32 /* of its largest processes */
#define MOST_TRIED 100          /* beyond the largest services, for THPs */

/* The kubelet sets this variable in every container. */
static const char *how_to_get_it(void)
{
    return getenv("KUBERNETES_SERVICE_HOST")
               ? "add the component waste to thpmon's kustomization.yaml"
               : "run thpmon services as root with CAP_SYS_PTRACE, or give the daemon the drop-in "
                 "services.conf";
}

struct member_tally {
    size_t count;
    double anon, bytes;
};

/* What became of a service's processes. */
struct inspection {
    struct member_tally read, ended, denied, late;
    char cause[256]; /* of the first denial */
};

static void count_member(struct member_tally *tally, const struct group_member *member)
{
    tally->count++;
    tally->anon += or_zero(member->memory.anon);
    tally->bytes += member_bytes(member);
}

static struct inspection read_members(struct mapping_sum *sum, const struct process_group *group,
                                      double deadline, struct service *service)
{
    struct inspection inspection = { 0 };

    for (const struct group_member *member = group->member;
         member < END_OF(group->member, group->count); member++) {
        bool is_first = !inspection.read.count;
        int r = is_first || monotonic() < deadline
                    ? mapping_sum_add(sum, member, is_first ? service : NULL)
                    : -ETIME;

        if (r < 0 && r != -ETIME && r != -ESRCH && !inspection.denied.count)
            FORMAT(inspection.cause, "%s", strerror(-r));
        count_member(r == 0        ? &inspection.read
                     : r == -ETIME ? &inspection.late
                     : r == -ESRCH ? &inspection.ended
                                   : &inspection.denied,
                     member);
    }
    return inspection;
}

static void say_waste_is_missing(struct service *service, int r)
{
    if (r == -ESRCH)
        service_add_missing(service,
                            "Waste is missing: its huge pages went away while they were read.");
    else
        service_add_missing(service, "Waste is missing, since its memory may not be read (%s): %s.",
                            strerror(-r), how_to_get_it());
}

static void sample_pages(struct mapping_sum *sum, struct service *service,
                         struct size_evidence *evidence)
{
    const struct small_page_job job = {
        .thp_size = sum->paging->thp_size,
        .smaller_sizes = sum->smaller->anon_sizes | sum->smaller->shared_sizes,
        .memory = service_bytes(service),
        .seed = (uint64_t)(monotonic() * 1e9),
    };
    const int of_huge = zeroes_measure(sum->root, sum->span, sum->span_count, job.thp_size,
                                       job.seed, &service->zero, &service->waste);
    const int of_small =
        small_pages_measure(sum->root, sum->span, sum->span_count, &job, &evidence->pages);

    evidence->was_sampled = of_small == 0;
    evidence->hugetlb = sum->hugetlb;
    for (const struct memory_span *span = sum->span; span < END_OF(sum->span, sum->span_count);
         span++)
        if (span->may_be_smaller && span->reason != BASE_REASONS)
            evidence->likely[span->kind][span->reason] +=
                evidence->pages.has_orders ? span->smaller : span->base * span->scale;
    if (of_huge < 0 || (of_small < 0 && job.smaller_sizes))
        say_waste_is_missing(service, of_huge ?: of_small);
}

static void from_mappings(struct mapping_sum *sum, const struct inspection *inspection,
                          size_t processes, struct service *service)
{
    const struct member_tally *read = &inspection->read, *late = &inspection->late;

    mapping_sum_finish(sum, read->anon > 0 ? 1 + late->anon / read->anon : 1,
                       1 + (double)late->count / (double)read->count, service);
    if (inspection->denied.count)
        service_add_missing(service,
                            "%zu of its %zu processes may not be read and are left out: %s.",
                            inspection->denied.count, processes, how_to_get_it());
    if (inspection->ended.count)
        service_add_missing(service, "%zu of its %zu processes ended or changed, and are left out.",
                            inspection->ended.count, processes);
    if (late->count)
        service_add_missing(service,
                            "To save time, %zu of its %zu processes are taken to be like the rest.",
                            late->count, processes);
}

static const char *what_totals_lack(const struct service *service)
{
    return isnan(service->huge)   ? "Its share of huge pages, its waste and the reasons are unknown"
           : service->huge > 0    ? "Waste and the reasons by mapping are missing"
           : service->has_reasons ? "The reasons rest on settings alone"
                                  : "The reasons are missing";
}

static bool group_is_under_trial(const struct process_group *group)
{
    for (size_t i = 0; i < MIN(group->count, MOST_ASKED_FOR_TRIAL); i++)
        if (is_under_trial(MARKED_PROCESS, (uint64_t)group->member[i].process.pid))
            return true;
    return false;
}

/* Its page sizes are not its own meanwhile, so no waste and no advice may rest on them. */
static void note_trial(struct service *service)
{
    service->is_under_trial = true;
    service->has_reasons = false;
    service->waste = UNKNOWN_WASTE;
    service_add_missing(service, "thpmon trial was moving its pages when it was read, so these "
                                 "page sizes are not its usual ones.");
}

/* What the services of one scan are inspected with. */
struct inspector {
    struct root *root;
    const struct host_paging *paging;
    struct smaller_thps smaller;
    struct names guests;
    double most_walked;
    bool has_nodes; /* more than one */
};

/* What is known of a service without its mappings, other than its sizes. */
static struct service outline(const struct inspector *inspector, const struct process_group *group)
{
    const struct group_member *largest = group->member;
    const struct process *oldest = &largest->process;
    struct service service = {
        .largest_pid = largest->process.pid,
        .runtime = { runtime_by_name(largest->process.comm) },
        .zero = NO_INTERVAL,
        .waste = UNKNOWN_WASTE,
        .locked = largest->memory.locked,
        .page_tables = largest->memory.page_tables,
        .pool_limit = group_pool_limit(inspector->root, group, inspector->paging),
        .guest = guest_memory_read(inspector->root, &inspector->guests, group),
    };

    for (const struct group_member *member = largest; member < largest + group->count; member++) {
        service.pinned += or_zero(member->memory.pinned);
        if (member->process.started < oldest->started)
            oldest = &member->process;
    }
    service.oldest_pid = oldest->pid;
    service.started = (double)oldest->started / (double)sysconf(_SC_CLK_TCK);
    CLEAN_COPY(service.name, group->name);
    CLEAN_COPY(service.cgroup, group->cgroup);
    CLEAN_COPY(service.comm, largest->process.comm);
    process_read_full_name(inspector->root, &largest->process, service.program);
    if (inspector->has_nodes)
        process_read_binding(inspector->root, service.largest_pid, service.bound_nodes);
    return service;
}

static void inspect(const struct inspector *inspector, const struct process_group *group,
                    double deadline, struct service *service, struct size_evidence *evidence)
{
    const struct host_paging *paging = inspector->paging;
    CLEANUP(mapping_sum_free)
    struct mapping_sum sum =
        mapping_sum_new(inspector->root, paging, &inspector->smaller, group->count);
    const struct cgroup cgroup = group_cgroup(inspector->root, group);
    const double walked =
        group->member->memory.resident - or_zero(cgroup.thp_anon) - or_zero(cgroup.thp_shmem);
    struct inspection inspection = { 0 };

    *service = outline(inspector, group);
    if (walked <= inspector->most_walked)
        inspection = read_members(&sum, group, deadline, service);
    service->switches = switch_state_read(inspector->root, service->largest_pid, &service->runtime);
    if (inspection.read.count && inspection.read.bytes + inspection.late.bytes >=
                                     LEAST_READ * (inspection.read.bytes + inspection.late.bytes +
                                                   inspection.denied.bytes)) {
        from_mappings(&sum, &inspection, group->count, service);
        return sample_pages(&sum, service, evidence);
    }

    service_from_totals(group, &cgroup, paging, service);
    if (walked > inspector->most_walked)
        service_add_missing(service,
                            "%s, since reading the mappings of %s could pause it: raise "
                            "--services.max-walk to have them.",
                            what_totals_lack(service), show_bytes(walked).text);
    else if (inspection.denied.count)
        service_add_missing(service, "%s, since its mappings may not be read (%s): %s.",
                            what_totals_lack(service), inspection.cause, how_to_get_it());
    else
        service_add_missing(service, "%s, since it ended or ran another program while it was read.",
                            what_totals_lack(service));
}

static int rising(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

/* The storage has the services, and then the pids of them all. */
void service_scan_attach(struct service_scan *scan, const struct text *storage)
{
    size_t size = scan->count * sizeof *scan->service;

    if (size > storage->length)
        scan->count = 0;
    scan->service = (const struct service *)storage->data;
    scan->setup = NULL;
    scan->pids = scan->count ? (const pid_t *)(storage->data + size) : NULL;
}

struct service_scan services_inspect(struct root *root, const struct process_group *groups,
                                     size_t count, double most_walked, struct text *storage)
{
    CLEANUP(text_free) struct text pids = { 0 };
    CLEANUP(free_pointer)
    struct size_evidence *evidence = check_alloc(calloc(count + 1, sizeof *evidence));
    struct service_scan scan = { .count = count, .paging = host_paging_read(root) };
    struct inspector inspector = { root, &scan.paging, smaller_thps_read(root, &scan.paging),
                                   .most_walked = most_walked,
                                   .has_nodes = root_has(root, NODE_DIRECTORY "/node1") };
    double end = monotonic() + SECONDS_ALLOWED;

    assert(!storage->length);
    guests_list(root, &inspector.guests);
    for (size_t i = 0; i < count; i++) {
        const struct process_group *group = &groups[i];
        double share = i + 1 < count ? 0.6 : 1; /* of the time that is left */
        bool was_under_trial = group_is_under_trial(group);
        struct service service;

        inspect(&inspector, group, monotonic() + (end - monotonic()) * share, &service,
                &evidence[i]);
        if (was_under_trial || group_is_under_trial(group))
            note_trial(&service);
        service.first_pid = pids.length / sizeof(pid_t);
        service.pid_count = group->count;
        for (size_t j = 0; j < group->count; j++)
            text_add(&pids, (const char *)&group->member[j].process.pid, sizeof(pid_t));
        if (pids.data)
            qsort((pid_t *)pids.data + service.first_pid, group->count, sizeof(pid_t), rising);
        text_add(storage, (const char *)&service, sizeof service);
    }
    names_free(&inspector.guests);
    services_divide_by_size(root, &scan.paging, &inspector.smaller, groups, evidence,
                            (struct service *)storage->data, count);
    text_add(storage, text_string(&pids), pids.length);
    service_scan_attach(&scan, storage);
    scan.time = floor(wall_clock());
    return scan;
}

static int largest_first(const void *a, const void *b)
{
    double difference = service_bytes(b) - service_bytes(a);

    return (difference > 0) - (difference < 0);
}

static bool has_thps(struct root *root, const struct process_group *group, double least)
{
    struct smaps_sizes sizes;

    return smaps_read_total(root, &group->member->process, &sizes) == 0 &&
           (or_zero(sizes.thp_anon) + or_zero(sizes.thp_shmem)) * (double)group->count >= least;
}

/* Moves up to so many smaller groups with THPs behind the first `count`, and returns their number.
 */
static size_t add_with_thps(struct root *root, struct process_groups *groups, size_t count,
                            const struct service_limits *limits)
{
    size_t added = 0;

    for (size_t i = count; i < MIN(groups->count, count + MOST_TRIED) && added < limits->largest &&
                           groups->group[i].bytes >= limits->least_bytes;
         i++) {
        struct process_group group = groups->group[i];

        if (group.bytes > limits->most_walked || !has_thps(root, &group, limits->least_bytes))
            continue;
        groups->group[i] = groups->group[count + added];
        groups->group[count + added] = group;
        group_finish(&groups->group[count + added++], groups);
    }
    return added;
}

int services_scan(struct root *root, const struct service_limits *limits, struct text *storage,
                  struct service_scan *scan)
{
    CLEANUP(groups_free) struct process_groups groups = { 0 };
    int r = groups_read(root, &groups);
    size_t count = 0;

    if (r < 0)
        return r;
    while (count < MIN(groups.count, limits->largest) &&
           groups.group[count].bytes >= limits->least_bytes)
        group_finish(&groups.group[count++], &groups);
    if (limits->adds_huge)
        count += add_with_thps(root, &groups, count, limits);
    *scan = services_inspect(root, groups.group, count, limits->most_walked, storage);
    qsort(storage->data, count, sizeof *scan->service, largest_first);
    scan->seen = groups.count;
    scan->some_hidden = groups.some_hidden;
    return 0;
}
