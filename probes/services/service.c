#include "probes/services/service.h"

const char *const memory_kind_names[] = { "heap",   "anonymous", "stack", "data",
                                          "shared", "sysv",      "tmpfs", "hugetlb" };
const char *const base_reason_ids[] = { "too_small", "opted_out", "policy", "never_asked",
                                        "not_given" };

void memory_use_add(struct memory_use *sum, const struct memory_use *use, double weight)
{
    sum->resident += weight * use->resident;
    sum->huge += weight * use->huge;
    sum->asking += weight * use->asking;
    for (size_t i = 0; i < BASE_REASONS; i++)
        sum->base[i] += weight * use->base[i];
    for (size_t i = 0; i < OPT_OUTS; i++)
        sum->opted_out[i] += weight * use->opted_out[i];
}

struct memory_use service_use(const struct service *service)
{
    struct memory_use sum = { 0 };

    for (enum memory_kind kind = 0; kind < MEMORY_HUGETLB; kind++)
        memory_use_add(&sum, &service->use[kind], 1);
    return sum;
}

double service_bytes(const struct service *service)
{
    return sum_known(sum_known(service->anon, service->shared), service->hugetlb);
}

double service_huge_share(const struct service *service)
{
    return (service->huge + or_zero(service->hugetlb)) / fmax(service_bytes(service), 1);
}

double service_waste(const struct service *service)
{
    return service->zeroes.waste + service->zeroes.asked_sparse + service->zeroes.unasked_blank;
}

struct thp_mode memory_kind_mode(const struct thp_modes *modes, enum memory_kind kind,
                                 const struct tmpfs_mount *mount)
{
    struct thp_mode mode = { 0 };

    if (is_private_memory(kind))
        return modes->anon;
    if (kind == MEMORY_SHARED)
        return modes->shmem;
    if (kind == MEMORY_SYSV || streq(modes->top_shmem.mode, "deny") ||
        streq(modes->top_shmem.mode, "force"))
        return modes->top_shmem;
    FORMAT(mode.mode, "%s", mount->huge);
    return mode;
}
