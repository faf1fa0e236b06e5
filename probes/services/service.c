#include "probes/services/service.h"

const char *const base_reason_ids[] = {
    [BASE_TOO_SMALL] = "too_small",     [BASE_OPTED_OUT] = "opted_out", [BASE_POLICY] = "policy",
    [BASE_NEVER_ASKED] = "never_asked", [BASE_NOT_GIVEN] = "not_given",
};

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

    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++)
        if (follows_thp_policy(kind))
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
