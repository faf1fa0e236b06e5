/* The largest services. */
#include "probes/cgroup/identity.h"
#include "probes/counters/collector.h"

/* A smaller service is read for the rules, and gets no series. */
#define LEAST_EXPORTED (64.0 * MIB)

static int read_services(struct collection *collection)
{
    return services_scan(collection->root, &collection->options->services, &collection->lists[0],
                         &collection->facts->services);
}

static void add_samples(const struct service *service, struct snapshot *snapshot)
{
    const char *name = service->name, *cgroup = service->cgroup;
    const struct memory_use use = service_use(service);

    snapshot_count(snapshot, M_SERVICE_INFO,
                   LABELS(name, cgroup, service_runtime(service)->name,
                          cgroup_workload(cgroup, service->comm).text),
                   1);
    if (*cgroup)
        cgroup_add_info(cgroup, snapshot);
    snapshot_whole(snapshot, M_SERVICE_MEMORY, LABELS(name, cgroup, "anon"), service->anon);
    snapshot_whole(snapshot, M_SERVICE_MEMORY, LABELS(name, cgroup, "shared"), service->shared);
    snapshot_whole(snapshot, M_SERVICE_MEMORY, LABELS(name, cgroup, "hugetlb"), service->hugetlb);
    snapshot_whole(snapshot, M_SERVICE_HUGE, LABELS(name, cgroup), service->huge);
    snapshot_whole(snapshot, M_SERVICE_WASTE, LABELS(name, cgroup), service->waste.bytes);
    snapshot_whole(snapshot, M_SERVICE_WASTE_UPPER, LABELS(name, cgroup),
                   service->waste.bytes + service->waste.in_doubt);
    for (size_t i = 0; i < service->sizes.count; i++) {
        const struct size_share *share = &service->sizes.share[i];

        snapshot_whole(snapshot, M_SERVICE_SIZES,
                       LABELS(name, cgroup, show_count(share->page_size).text),
                       share->bytes.estimate);
    }
    for (size_t i = 0; service->guest.is_known && i < GUEST_SIZES; i++)
        snapshot_whole(snapshot, M_SERVICE_GUEST,
                       LABELS(name, cgroup, show_count(guest_page_sizes[i]).text),
                       service->guest.bytes[i]);
    for (size_t i = 0; i < BASE_REASONS; i++)
        if (use.base[i] > 0)
            snapshot_whole(snapshot, M_SERVICE_BASE, LABELS(name, cgroup, base_reason_ids[i]),
                           use.base[i]);
}

static bool has_larger_namesake(const struct service_scan *scan, const struct service *service)
{
    for (const struct service *other = scan->service; other < service; other++)
        if (streq(other->name, service->name) && streq(other->cgroup, service->cgroup))
            return true;
    return false;
}

static void finish(struct collection *collection)
{
    struct service_scan *scan = &collection->facts->services;

    service_scan_attach(scan, &collection->lists[0]);
    for (size_t i = 0; i < MIN(scan->count, collection->options->services.largest); i++)
        if (service_bytes(&scan->service[i]) >= LEAST_EXPORTED &&
            !has_larger_namesake(scan, &scan->service[i]))
            add_samples(&scan->service[i], &collection->samples);
    snapshot_whole(&collection->samples, M_SERVICES_TIME, NULL, scan->time);
}

const struct collector services_collector = { read_services, RECORD(services), finish };
