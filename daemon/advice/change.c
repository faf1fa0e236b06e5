#include "daemon/advice/change.h"

struct memory_use service_private_use(const struct service *service)
{
    struct memory_use use = { 0 };

    memory_use_add(&use, &service->use[MEMORY_HEAP], 1);
    memory_use_add(&use, &service->use[MEMORY_ANON], 1);
    return use;
}

bool service_asks_for_thps(const struct service *service)
{
    if (!service->has_mappings)
        return service_runtime(service)->asks_by_itself;
    return service_use(service).asking > (service->huge + or_zero(service->smaller)) / 2;
}

static bool is_much_waste(const struct service *service, double bytes)
{
    return bytes >= fmax(LEAST_WORTH_A_CHANGE, LEAST_WASTED_SHARE * service_bytes(service));
}

bool service_wastes_memory(const struct service *service)
{
    return is_much_waste(service, service->waste.bytes);
}

bool service_may_waste_memory(const struct service *service)
{
    return !service_wastes_memory(service) &&
           is_much_waste(service, service->waste.bytes + service->waste.in_doubt);
}

/* KVM must use small pages wherever the host does, so only the excess is KVM's own doing. */
double guest_excess_small_bytes(const struct service *service)
{
    const double *bytes = service->guest.bytes;
    const double excess = bytes[0] - (service->anon + service->shared - service->huge);

    return excess >= fmax(2 * LEAST_WORTH_A_CHANGE, (bytes[0] + bytes[1] + bytes[2]) / 2) ? excess
                                                                                          : 0;
}

/* A database puts only its buffers there, and an allocator all of its heap. */
double service_pool_pages(const struct service *service, const struct host_paging *paging)
{
    const struct runtime *runtime = service_runtime(service);
    double bytes = service->mapped[MEMORY_SHARED] + service->mapped[MEMORY_SYSV];

    if (runtime->needs_hugetlbfs)
        bytes = service->mapped[MEMORY_ANON] + service->mapped[MEMORY_HEAP];
    else if (runtime->use_pool.line && !runtime->heap_is_shared)
        bytes = service->buffers;
    return ceil(bytes / paging->pool.page_size);
}

void change_conclude(struct service_change *change, enum change_status status, const char *title,
                     const char *format, ...)
{
    change->status = status;
    FORMAT(change->title, "%s", title);
    FORMAT_ARGUMENTS(change->reason, sizeof change->reason, format);
}

void change_set_mode(struct service_change *change, const struct thp_mode *mode, const char *wanted,
                     int governs, const char *purpose)
{
    struct host_setting setting = { .governs = governs, .purpose = purpose };

    for (size_t i = 0; i < change->setting_count; i++)
        if (streq(change->setting[i].file, mode->file))
            return;
    if (!*mode->mode || streq(mode->mode, wanted))
        return;
    FORMAT(setting.file, "%s", mode->file);
    FORMAT(setting.from, "%s", mode->mode);
    FORMAT(setting.to, "%s", wanted);
    assert(change->setting_count < LENGTH(change->setting));
    change->setting[change->setting_count++] = setting;
}
