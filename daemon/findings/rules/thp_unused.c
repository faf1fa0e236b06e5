/* Much memory is on base pages only because nothing asks for THPs. Advice, never an alarm. */
#include "daemon/advice/service_reasons.h"
#include "daemon/findings/pool_users.h"
#include "daemon/findings/remedy.h"

#define LEAST_OF_RAM 0.25
#define MOST_HUGE 0.1
#define LEAST_OF_SERVICE 0.5
#define LEAST_DENIED (32.0 * MIB)

/* The best speedup that the rounds are sure of, or NAN. */
static double measured_speedup(const struct results *results)
{
    double best = NAN;

    for (size_t i = 0; results && i < results->count; i++)
        if (thp_should_win(&results->result[i]))
            best = fmax(best, results->result[i].speedup.lower);
    return best;
}

/* AnonHugePages leaves out the smaller sizes. */
static double bytes_in_thps(const struct facts *facts)
{
    double all_sizes = 0;

    for (size_t i = 0; i < facts->thp_sizes.count; i++)
        all_sizes += or_zero(facts->thp_sizes.size[i].anon);
    return fmax(all_sizes, facts->memory.thp_anon);
}

/* A service that asks for THPs and is denied them counts from a far smaller size. */
static void judge_service(const struct rule_input *input, const struct service *service,
                          double speedup)
{
    const struct host_paging *paging = &input->facts->services.paging;
    const struct memory_use use = service_use(service);
    const struct service_reasons reasons = service_reasons(service, paging);
    const struct advised_service advised = service_in_scan(&input->facts->services, service);
    double denied = use.base[BASE_POLICY] + use.base[BASE_OPTED_OUT] + use.base[BASE_MISALIGNED];
    double lacking = denied + use.base[BASE_NEVER_ASKED];
    bool asks = use.asking - use.huge > lacking / 2 && denied > lacking / 2;
    struct finding *finding = finding_about_service(input, service);
    struct service_change change;

    if (!finding ||
        !reaches(finding, "bytes that could be huge", lacking,
                 asks ? noticed_size(input, LEAST_DENIED)
                      : scaled_size(input, input->settings->unused_size) / 4) ||
        !reaches(finding, "their share", lacking / service_bytes(service), LEAST_OF_SERVICE) ||
        (!asks && speedup - 1 < input->settings->unused_gain))
        return;
    finding_set(finding, SEVERITY_INFO, "%s of the %s of %s is on base pages%s: %s",
                show_bytes(lacking).text, show_bytes(service_bytes(service)).text, service->name,
                asks ? ", though it asks for THPs" : "", reasons.reason[0].summary);
    finding->extent = lacking;
    name_victim(finding, service->comm, service->cgroup);
    evidence(finding, "anon_bytes", service->anon);
    evidence(finding, "shared_bytes", service->shared);
    evidence(finding, "best_speedup", speedup);
    change = change_for_huge_pages(service, paging);
    if (*change.reason)
        finding_append(finding, change.reason);
    if (!asks && change.status == CHANGE_POSSIBLE)
        advise_measuring(&finding->steps, service,
                         "Measure what it would gain. If that is worth a restart, go on:", NULL);
    if (change.status != CHANGE_UNKNOWN)
        advise_change(&finding->steps, &advised, &change);
    if (!finding->steps.count)
        advise(&finding->steps, "This gives the details:", "thpmon services TARGET", NULL);
}

static void judge_host(const struct rule_input *input, struct finding *finding)
{
    const struct facts *facts = input->facts;
    struct thp_mode effective = facts_effective_mode(facts);
    struct pool_usage pools = facts_pool_usage(facts);
    double anon = facts->memory.anon, total = facts->memory.total;
    double huge = bytes_in_thps(facts), speedup = measured_speedup(input->results);

    if (isnan(anon + total + facts->memory.thp_anon))
        return cannot_judge(input, "no THP figures in /proc/meminfo");
    if (!reaches(finding, "anonymous bytes", anon,
                 scaled_size(input, input->settings->unused_size)) ||
        !reaches(finding, "their share of RAM", anon / total, LEAST_OF_RAM) ||
        !is_below(finding, "their share in THPs", huge / anon, MOST_HUGE) ||
        pools.bytes > pools.idle_bytes || memory_is_short(input, finding) ||
        !(isnan(speedup) ||
          reaches(finding, "measured gain", speedup - 1, input->settings->unused_gain)))
        return;
    if (!*effective.mode)
        return cannot_judge(input, "the THP policy was not observed");
    if (streq(effective.mode, "always"))
        return log_rule(finding, "the mode is always, so the programs have opted out");
    finding_set(finding, SEVERITY_INFO, "%s of anonymous memory is on base pages under %s; %s%s%s",
                show_bytes(anon - huge).text, effective.mode,
                isnan(speedup) ? "what THPs would gain was not measured" : "THPs gain up to ",
                isnan(speedup) ? "" : show_percent(speedup - 1).text,
                isnan(speedup) ? "" : " in micro-benchmarks here");
    evidence(finding, "anon_bytes", anon);
    evidence(finding, "thp_anon_bytes", huge);
    evidence(finding, "best_speedup", speedup);
    name_victim(finding, NULL, MAIN_HOLDER(facts, anon, anon));
    advise_word(&finding->steps,
                "Unless THP is off on purpose, allow it to programs that ask:", effective.file,
                "madvise", effective.mode);
    if (streq(effective.mode, "never") && streq(facts->boot.thp_mode, "never"))
        advise(&finding->steps,
               "Change transparent_hugepage= on the kernel command line to match. Until the next "
               "boot, policy_override will report the difference.",
               NULL, NULL);
    advise(&finding->steps, "Measure what the program itself would gain:",
           "thpmon compare --backing current,thp -- COMMAND", NULL);
    advise(&finding->steps, "If it gains, this gives the switch that works for each large service:",
           "thpmon services", NULL);
}

void judge_thp_unused(const struct rule_input *input, struct finding *host)
{
    const struct service_scan *scan = &input->facts->services;

    for (size_t i = 0; i < scan->count && !memory_is_short(input, host); i++)
        if (&scan->service[i] != service_lacking_pool(input))
            judge_service(input, &scan->service[i], measured_speedup(input->results));
    if (!count_findings(input))
        judge_host(input, host);
}
