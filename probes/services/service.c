#include "probes/services/service.h"

const char *const base_reason_ids[] = {
    [BASE_SMALLER_THPS] = "smaller_thps",
    [BASE_TOO_SMALL] = "too_small",
    [BASE_MISALIGNED] = "misaligned",
    [BASE_OPTED_OUT] = "opted_out",
    [BASE_POLICY] = "policy",
    [BASE_NEVER_ASKED] = "never_asked",
    [BASE_NOT_GIVEN] = "not_given",
};

void memory_use_add(struct memory_use *sum, const struct memory_use *use, double weight)
{
    sum->resident += weight * use->resident;
    sum->huge += weight * use->huge;
    sum->asking += weight * use->asking;
    sum->unaligned += weight * use->unaligned;
    sum->locked += weight * use->locked;
    sum->mergeable += weight * use->mergeable;
    for (size_t i = 0; i < BASE_REASONS; i++)
        sum->base[i] += weight * use->base[i];
    for (size_t i = 0; i < OPT_OUTS; i++)
        sum->opted_out[i] += weight * use->opted_out[i];
}

enum base_reason main_reason(const struct memory_use *use)
{
    enum base_reason most = BASE_REASONS;

    for (enum base_reason reason = 0; reason < BASE_REASONS; reason++)
        if (use->base[reason] > (most == BASE_REASONS ? 0 : use->base[most]))
            most = reason;
    return most;
}

void size_shares_add(struct size_shares *shares, uint64_t page_size, struct interval bytes)
{
    struct size_share *at = shares->share, *end = at + shares->count;

    while (at < end && at->page_size < page_size)
        at++;
    if (!(bytes.estimate > 0) || shares->count == LENGTH(shares->share))
        return;
    if (at == end || at->page_size != page_size) {
        memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
        *at = (struct size_share){ page_size };
        shares->count++;
    }
    at->bytes.estimate += bytes.estimate;
    at->bytes.lower += bytes.lower;
    at->bytes.upper += bytes.upper;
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
    return (service->huge + or_zero(service->smaller) + or_zero(service->hugetlb)) /
           fmax(service_bytes(service), 1);
}

uint64_t service_smaller_size(const struct service *service, const struct host_paging *paging)
{
    const struct size_share *most = NULL;

    for (size_t i = 0; i < service->sizes.count && service->smaller > 0; i++) {
        const struct size_share *share = &service->sizes.share[i];

        if (share->page_size > paging->page_size && share->page_size < paging->thp_size &&
            (!most || share->bytes.estimate > most->bytes.estimate))
            most = share;
    }
    return most ? most->page_size : 0;
}

void service_add_missing(struct service *service, const char *format, ...)
{
    size_t length = strlen(service->missing);
    char sentence[REASON_SIZE];

    FORMAT_ARGUMENTS(sentence, sizeof sentence, format);
    if (length && length + 2 < sizeof service->missing)
        service->missing[length++] = ' ';
    clean_copy(service->missing + length, sizeof service->missing - length, sentence);
}

void service_scan_read_setups(struct service_scan *scan, struct root *root)
{
    scan->setup = check_alloc(calloc(scan->count + 1, sizeof *scan->setup));
    for (size_t i = 0; i < scan->count; i++) {
        const struct service *service = &scan->service[i];

        /* Of PostgreSQL's processes, only the first has the server's arguments. */
        service_setup_read(&scan->setup[i], root,
                           service->runtime.id == RUNTIME_POSTGRESQL ? service->oldest_pid
                                                                     : service->largest_pid,
                           service->runtime.id, service->cgroup);
    }
}

void service_scan_free_setups(struct service_scan *scan)
{
    for (size_t i = 0; scan->setup && i < scan->count; i++)
        service_setup_free(&scan->setup[i]);
    free(scan->setup);
    scan->setup = NULL;
}

const struct service_setup *service_setup_of(const struct service_scan *scan,
                                             const struct service *service)
{
    return scan->setup ? &scan->setup[service - scan->service] : NULL;
}
