#include "probes/services/sizes.h"

#include "probes/services/frame_census.h"

#define FEWEST_HITS 10
#define MOST_DOUBT 0.1 /* of a service; the host's totals count only if they leave no more */
#define NEGLIGIBLE 0.01

struct smaller_thps smaller_thps_read(struct root *root, const struct host_paging *paging)
{
    struct smaller_thps smaller = { .rest = NAN };
    char *meminfo;

    for (size_t i = 0; i < paging->thp.by_size.count; i++) {
        const struct thp_size_modes *modes = &paging->thp.by_size.size[i];
        const uint64_t size = modes->page_size;
        const struct directory directory = size_directory(paging->thp.directory, size);
        const size_t order = (size_t)log2((double)size / (double)paging->page_size);
        uint64_t count;

        if (size >= paging->thp_size || order >= MAX_PAGE_ORDERS)
            continue;
        if (root_read_count(root, ROOT_ONCE, &count, "%s/stats/nr_anon", directory.path) == 0)
            smaller.anon[order] = (double)count * (double)size;
        else if (*modes->enabled && thp_grant(thp_anon_mode(&paging->thp, size).mode) != GRANT_NONE)
            smaller.anon[order] = NAN;
        smaller.anon_sizes |= smaller.anon[order] == 0 ? 0 : size;
        if (root_read_count(root, ROOT_ONCE, &count, "%s/stats/shmem_alloc", directory.path) == 0)
            smaller.shared_sizes |= count ? size : 0;
    }
    if (smaller.anon_sizes && root_read(root, ROOT_ONCE, &meminfo, "proc/meminfo") == 0)
        smaller.rest = find_real(meminfo, "AnonPages") - find_real(meminfo, "AnonHugePages");
    return smaller;
}

/* The bytes of one service in THPs of each smaller order. */
struct order_bytes {
    bool is_known;
    struct interval of[MAX_PAGE_ORDERS];
};

static double rest_of(const struct service *service)
{
    return service->anon + service->shared - service->huge;
}

static struct interval share_of(double hits, double samples, double bytes)
{
    const struct interval share = stats_share(hits, samples);

    return (struct interval){ share.estimate * bytes, share.lower * bytes, share.upper * bytes };
}

static struct order_bytes from_own_pages(const struct small_pages *pages)
{
    struct order_bytes found = { true };

    for (size_t order = 1; pages->bytes > 0 && order < MAX_PAGE_ORDERS; order++)
        found.of[order] =
            share_of(pages->share[order] * pages->samples, pages->samples, pages->bytes);
    return found;
}

/* Where other processes share its cgroup, any of the THPs there may be theirs. */
static struct order_bytes from_frames(const struct service *service,
                                      const struct process_group *group,
                                      const struct frame_hits *hits, size_t thp_order)
{
    const double rest = rest_of(service), small_hits = hits->all - hits->of_order[thp_order];
    const double of_cgroup = small_hits * hits->bytes_each, of_others = fmax(0, of_cgroup - rest);
    struct order_bytes found = { group->fills_cgroup ? hits->all >= FEWEST_HITS
                                                     : small_hits >= FEWEST_HITS };

    for (size_t order = 1; found.is_known && order < thp_order; order++) {
        const double own = hits->of_order[order];
        const struct interval there = share_of(own, small_hits, fmax(of_cgroup, rest));

        if (group->fills_cgroup)
            found.of[order] = share_of(own, hits->all, service->anon + service->shared);
        else
            found.of[order] = (struct interval){ own / small_hits * rest,
                                                 fmax(0, there.lower - of_others), there.upper };
    }
    return found;
}

static struct order_bytes from_host(const struct service *service,
                                    const struct smaller_thps *smaller)
{
    const double rest = fmin(rest_of(service), service->anon);
    const double of_others = fmax(0, smaller->rest - rest);
    struct order_bytes found = { 0 };
    double doubt = smaller->shared_sizes ? service->shared : 0;

    for (size_t order = 1; order < MAX_PAGE_ORDERS; order++) {
        const double all = smaller->anon[order];

        if (all == 0)
            continue;
        found.of[order] = (struct interval){ all * rest / (rest + of_others),
                                             fmax(0, all - of_others), fmin(all, rest) };
        doubt += isnan(all) ? rest : found.of[order].upper - found.of[order].lower;
    }
    found.is_known = doubt <= MOST_DOUBT * service_bytes(service) && !isnan(smaller->rest + rest);
    return found;
}

/* Takes so many bytes from the other reasons, by their weights. Returns the bytes that are left,
 * since a reason may have fewer than its weight asks for. */
static double move_to_smaller(struct service *service, double weight[MEMORY_KINDS][BASE_REASONS],
                              double bytes)
{
    double total = 0, left = bytes;

    for (size_t kind = 0; kind < MEMORY_KINDS; kind++)
        for (size_t reason = 0; reason < BASE_REASONS; reason++)
            total += weight[kind][reason];
    for (size_t kind = 0; total > 0 && kind < MEMORY_KINDS; kind++) {
        double *base = service->use[kind].base;

        for (size_t reason = 0; reason < BASE_REASONS; reason++) {
            const double moved =
                fmin(fmin(base[reason], left), ceil(bytes * weight[kind][reason] / total));

            base[reason] -= moved;
            base[BASE_SMALLER_THPS] += moved;
            left -= moved;
        }
    }
    return left;
}

static void add_smaller_reason(struct service *service, const struct size_evidence *evidence)
{
    double weight[MEMORY_KINDS][BASE_REASONS], left;

    memcpy(weight, evidence->likely, sizeof weight);
    left = move_to_smaller(service, weight, service->smaller);
    for (size_t kind = 0; kind < MEMORY_KINDS; kind++) {
        memcpy(weight[kind], service->use[kind].base, sizeof weight[kind]);
        weight[kind][BASE_SMALLER_THPS] = 0;
    }
    move_to_smaller(service, weight, left);
}

static struct interval exactly(double bytes)
{
    return (struct interval){ bytes, bytes, bytes };
}

static void set_sizes(struct service *service, const struct host_paging *paging,
                      const struct order_bytes *found, const struct size_shares *hugetlb)
{
    const double rest = rest_of(service);
    struct interval base = exactly(rest);

    for (size_t order = 1; order < MAX_PAGE_ORDERS; order++) {
        const struct interval *bytes = &found->of[order];
        const double estimate = fmin(round(bytes->estimate), base.estimate);

        if (!(estimate > 0))
            continue;
        size_shares_add(&service->sizes, paging->page_size << order,
                        (struct interval){ estimate, floor(fmin(bytes->lower, estimate)),
                                           ceil(fmin(fmax(bytes->upper, estimate), rest)) });
        base.estimate -= estimate;
        base.lower -= ceil(bytes->upper);
        base.upper -= floor(bytes->lower);
    }
    base.lower = fmin(fmax(base.lower, 0), base.estimate);
    base.upper = fmax(base.upper, base.estimate);
    service->smaller = rest - base.estimate;
    size_shares_add(&service->sizes, paging->page_size, base);
    size_shares_add(&service->sizes, paging->thp_size, exactly(service->huge));
    for (size_t i = 0; i < hugetlb->count; i++)
        size_shares_add(&service->sizes, hugetlb->share[i].page_size, hugetlb->share[i].bytes);
    if (!hugetlb->count && paging->pool.page_size > 0)
        size_shares_add(&service->sizes, (uint64_t)paging->pool.page_size,
                        exactly(service->hugetlb));
}

/* Without frames, any run of resident pages has been taken for a smaller THP. No more of them can
 * be waste than the service has. */
static void add_waste(struct service *service, const struct size_evidence *evidence,
                      bool may_have_smaller)
{
    const struct small_pages *pages = &evidence->pages;
    struct waste in_smaller = pages->in_smaller;

    if (!evidence->was_sampled) {
        if (may_have_smaller && !(service->smaller <= NEGLIGIBLE * service_bytes(service)))
            service->waste = UNKNOWN_WASTE;
        return;
    }
    if (isnan(service->smaller)) {
        in_smaller = (struct waste){ .in_doubt = in_smaller.bytes + in_smaller.in_doubt };
    } else if (!pages->has_orders) {
        in_smaller.bytes = fmin(in_smaller.bytes, service->smaller);
        in_smaller.asked = fmin(in_smaller.asked, in_smaller.bytes);
        in_smaller.in_doubt = fmin(in_smaller.in_doubt, service->smaller - in_smaller.bytes);
    }
    service->waste_in_smaller = in_smaller.bytes;
    service->waste_in_split = pages->in_split.bytes;
    service->waste.bytes += in_smaller.bytes + pages->in_split.bytes;
    service->waste.asked += in_smaller.asked + pages->in_split.asked;
    service->waste.in_doubt += in_smaller.in_doubt + pages->in_split.in_doubt;
}

static bool may_have_smaller(const struct service *service, const struct smaller_thps *smaller)
{
    return smaller->anon_sizes || (smaller->shared_sizes && service->shared > 0);
}

static bool has_own_orders(const struct size_evidence *evidence)
{
    return evidence->was_sampled && evidence->pages.has_orders;
}

void services_divide_by_size(struct root *root, const struct host_paging *paging,
                             const struct smaller_thps *smaller, const struct process_group *groups,
                             const struct size_evidence *evidence, struct service *services,
                             size_t count)
{
    CLEANUP(frame_census_free) struct frame_census census = { 0 };
    const size_t thp_order = (size_t)log2((double)MAX(paging->thp_size / paging->page_size, 1));

    for (size_t i = 0; i < count; i++)
        if (may_have_smaller(&services[i], smaller) && !has_own_orders(&evidence[i]))
            frame_census_add(&census, root, &groups[i]);
    frame_census_take(&census, root, paging);
    for (size_t i = 0; i < count; i++) {
        struct service *service = &services[i];
        const struct frame_hits hits = frame_census_hits(&census, &groups[i]);
        struct order_bytes found = { true };

        if (may_have_smaller(service, smaller))
            found = has_own_orders(&evidence[i])
                        ? from_own_pages(&evidence[i].pages)
                        : from_frames(service, &groups[i], &hits, thp_order);
        if (!found.is_known)
            found = from_host(service, smaller);
        service->smaller = NAN;
        if (found.is_known && !isnan(rest_of(service)))
            set_sizes(service, paging, &found, &evidence[i].hugetlb);
        else if (!found.is_known)
            service_add_missing(service, "How much of it is in smaller THPs is not known.");
        if (service->has_reasons && service->smaller > 0)
            add_smaller_reason(service, &evidence[i]);
        add_waste(service, &evidence[i], may_have_smaller(service, smaller));
    }
}
