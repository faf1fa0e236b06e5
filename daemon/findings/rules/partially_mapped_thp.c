/* THPs of which a program has freed a part. They stay whole, and charged, until memory is short. */
#include "daemon/findings/remedy.h"

#define HURTING_SHARE 0.25

/* Anonymous memory that is on the kernel's lists and that nothing maps. Often a little below 0. */
static double unmapped_on_host(const struct facts *facts)
{
    return facts->memory.active_anon + facts->memory.inactive_anon - facts->memory.anon -
           facts->memory.shmem - facts->memory.swap_cached;
}

static double unmapped_in_cgroup(const struct facts *facts, const struct cgroup *cgroup)
{
    return cgroup->anon_lru - cgroup->anon - cgroup->shmem -
           (isnan(cgroup->swap_cached) ? facts->memory.swap_cached : cgroup->swap_cached);
}

/* The whole size of all such THPs, which newer kernels count. */
static double counted_bytes(const struct facts *facts)
{
    double bytes = NAN;

    for (size_t i = 0; i < facts->thp_sizes.count; i++)
        bytes = sum_known(bytes, facts->thp_sizes.size[i].partially_mapped);
    return bytes;
}

/* The most that THPs can explain. Without their count, a single sample has all that were ever
 * queued for a split. A window must not rest on that total, so there it is enough that THPs are in
 * use. */
static double explained_bytes(const struct rule_input *input)
{
    const struct facts *facts = input->facts;
    double counted = counted_bytes(facts), size = facts_thp_size(facts);

    if (!isnan(counted))
        return counted;
    if (input->window && !isnan(facts->memory.thp_anon))
        return facts->memory.thp_anon > 0 || !streq(facts_mode_in_use(facts).mode, "never")
                   ? INFINITY
                   : 0;
    return facts->vmstat.thp_deferred_split_page *
           (isnan(size) ? facts->memory.default_pool.page_size : size);
}

static bool is_large(const struct rule_input *input, const struct finding *finding, double bytes,
                     double limit)
{
    return reaches(finding, "unmapped bytes", bytes,
                   scaled_size(input, input->settings->partial_size)) &&
           reaches(finding, "their share of the limit", bytes / limit,
                   input->settings->partial_share);
}

static void describe(const struct rule_input *input, struct finding *finding, double unmapped,
                     double limit, const char *cgroup)
{
    evidence(finding, "partially_mapped_bytes", counted_bytes(input->facts));
    evidence(finding, "unmapped_anon_bytes", unmapped > 0 ? unmapped : NAN);
    evidence(finding, "limit_bytes", limit);
    name_victim(finding, NULL, cgroup);
    advise(&finding->steps,
           "The kernel frees this when memory runs short. It matters where usage is billed, or "
           "decides an eviction.",
           NULL, NULL);
    advise_opt_out(input, finding);
    advise_less_thp(input->facts, &finding->steps);
}

static void judge_cgroup(const struct rule_input *input, const struct cgroup *cgroup,
                         double unmapped)
{
    struct finding *finding = finding_about(input, SUBJECT_CGROUP, cgroup->path);
    bool fills_limit;

    if (!is_large(input, finding, unmapped, cgroup->limit))
        return;
    fills_limit =
        reaches(finding, "their share of the limit", unmapped / cgroup->limit, HURTING_SHARE) &&
        is_below(finding, "share of the limit left", 1 - cgroup->usage / cgroup->limit,
                 input->settings->memory_short);
    finding_set(finding, fills_limit ? SEVERITY_WARNING : SEVERITY_INFO,
                "%s is charged %s, %s of its limit, for freed parts of THPs",
                cgroup_title(cgroup->path).text, show_bytes(unmapped).text,
                show_percent(unmapped / cgroup->limit).text);
    finding->extent = unmapped;
    describe(input, finding, unmapped, cgroup->limit, cgroup->path);
}

/* Too little for the host to notice may be much of a service. */
static void judge_service(const struct rule_input *input, const struct cgroup *cgroup,
                          double unmapped)
{
    struct finding *finding = finding_about(input, SUBJECT_CGROUP, cgroup->path);

    if (!is_large(input, finding, unmapped, cgroup->usage) ||
        unmapped < HURTING_SHARE * cgroup->usage)
        return;
    finding_set(finding, SEVERITY_INFO,
                "%s is charged %s, %s of its memory, for freed parts of THPs",
                cgroup_title(cgroup->path).text, show_bytes(unmapped).text,
                show_percent(unmapped / cgroup->usage).text);
    finding->extent = unmapped;
    describe(input, finding, unmapped, NAN, cgroup->path);
}

void judge_partially_mapped_thp(const struct rule_input *input, struct finding *host)
{
    const struct facts *facts = input->facts;
    double counted = counted_bytes(facts), explained = explained_bytes(input);
    /* The count is of whole THPs, however little of each was freed. */
    double unmapped = unmapped_on_host(facts), total = facts->memory.total;
    double bytes = fmin(counted, unmapped), most = 0;
    const char *holder = NULL;

    FOR_EACH_CGROUP (cgroup, &facts->cgroups) {
        double own = unmapped_in_cgroup(facts, cgroup);

        if (streq(cgroup->path, "/") || !(explained >= own / 2))
            continue;
        if (!isnan(cgroup->limit))
            judge_cgroup(input, cgroup, own);
        else if (cgroup->is_service && own < input->settings->partial_share * total)
            judge_service(input, cgroup, own);
        if (own >= most && own > unmapped / 2) {
            holder = cgroup->path;
            most = own;
        }
    }
    drop_enclosing_findings(input);
    if (isnan(bytes + total))
        return cannot_judge(input, "no THP figures in /proc/meminfo");
    if (!is_large(input, host, bytes, total))
        return;
    if (isnan(explained))
        return cannot_judge(input, "no THP counters in /proc/vmstat");
    if (explained < bytes / 2)
        return log_rule(host, "too few THPs were split to explain that");
    finding_set(host, SEVERITY_INFO, "Up to %s, %s of RAM, is held by freed parts of THPs",
                show_bytes(bytes).text, show_percent(bytes / total).text);
    describe(input, host, unmapped, total, holder);
}
