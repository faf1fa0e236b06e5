#include "daemon/window/measured_services.h"

static void forget(struct measured_services *measured, size_t index)
{
    free(measured->service[index].cgroup);
    free(measured->service[index].comm);
    measured->service[index] = measured->service[--measured->count];
}

static void add_service(struct measured_services *measured, const struct service *service,
                        double time)
{
    const double huge = service->huge + or_zero(service->smaller);

    for (size_t i = 0; i < measured->count; i++) {
        const struct measured_service *earlier = &measured->service[i];

        if (!streq(earlier->cgroup, service->cgroup) || !streq(earlier->comm, service->comm))
            continue;
        if (earlier->huge > huge)
            return;
        forget(measured, i);
        break;
    }
    *APPEND(measured->service, measured->count) =
        (struct measured_service){ clean_dup(service->cgroup), clean_dup(service->comm), huge,
                                   service->waste, time };
}

void measured_services_add(struct measured_services *measured, const struct service_scan *scan,
                           double reach)
{
    /* Scans can be far apart, so the one before stays however old it is. */
    const double oldest = fmin(scan->time - reach, measured->time);

    if (!scan->count || scan->time == measured->time)
        return;
    for (size_t i = measured->count; i--;)
        if (measured->service[i].time < oldest)
            forget(measured, i);
    for (size_t i = 0; i < scan->count; i++)
        if (!isnan(scan->service[i].waste.bytes) && !scan->service[i].is_under_trial)
            add_service(measured, &scan->service[i], scan->time);
    measured->time = scan->time;
}

void measured_services_free(struct measured_services *measured)
{
    while (measured->count)
        forget(measured, 0);
    free(measured->service);
}
