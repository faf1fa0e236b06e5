/* A virtual machine's memory is huge on the host, and KVM maps it for the guest with base pages.
 * That costs the guest speed, which nothing here measures, so it is a note. */
#include "daemon/findings/remedy.h"

void judge_guest_small_pages(const struct rule_input *input, struct finding *host)
{
    const struct service_scan *scan = &input->facts->services;

    (void)host;
    if (scan->time == 0)
        return cannot_judge(input, "no service was read");
    for (const struct service *service = scan->service;
         service < END_OF(scan->service, scan->count); service++) {
        const struct advised_service advised = service_in_scan(scan, service);
        struct finding *finding = finding_about_service(input, service);
        struct service_change change;

        if (!finding || !(guest_excess_small_bytes(service) > 0))
            continue;
        change = change_for_huge_pages(service, &scan->paging);
        finding_set(finding, SEVERITY_INFO, "The guest of %s runs on base pages", service->name);
        finding_append(finding, change.reason);
        finding->extent = guest_excess_small_bytes(service);
        name_victim(finding, service->comm, service->cgroup);
        evidence(finding, "guest_base_bytes", service->guest.bytes[0]);
        evidence(finding, "guest_huge_bytes", service->guest.bytes[1] + service->guest.bytes[2]);
        evidence(finding, "host_huge_bytes", service->huge + service->hugetlb);
        advise_change(&finding->steps, &advised, &change);
    }
}
