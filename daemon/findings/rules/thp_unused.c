/* Much memory is on base pages only because nothing asks for THPs. Advice, never an alarm. */
#include "daemon/findings/remedy.h"

#define LEAST_OF_RAM 0.25
#define MOST_HUGE 0.1

/* The best speedup that the rounds are sure of, or NAN. */
static double measured_speedup(const struct results *results)
{
    double best = NAN;

    for (size_t i = 0; results && i < results->count; i++)
        if (is_telling(&results->result[i]))
            best = fmax(best, results->result[i].speedup.lower);
    return best;
}

/* AnonHugePages leaves out the smaller sizes. */
static double bytes_in_thps(const struct snapshot *now)
{
    double all_sizes = 0;

    FOR_SAMPLES (sample, now, M_MTHP_ANON)
        all_sizes += sample_value(sample);
    return fmax(all_sizes, gauge(now, M_THP_ANON));
}

void judge_thp_unused(const struct view *view, struct finding *finding)
{
    const struct snapshot *now = view->now;
    struct policy policy = read_policy(now);
    struct pools pools = read_pools(now);
    double anon = gauge(now, M_MEMORY_ANON), total = gauge(now, M_MEMORY_TOTAL);
    double huge = bytes_in_thps(now), speedup = measured_speedup(view->results);

    if (isnan(anon + total + gauge(now, M_THP_ANON)))
        return cannot_judge(finding, "no THP figures in /proc/meminfo");
    if (!reaches_size(view, anon, view->settings->unused_size) ||
        !reaches(view, anon / total, LEAST_OF_RAM) || !is_below(view, huge / anon, MOST_HUGE) ||
        pools.bytes > pools.idle_bytes || memory_is_short(view) ||
        !(isnan(speedup) || reaches(view, speedup - 1, view->settings->unused_gain)))
        return;
    if (!*policy.effective)
        return cannot_judge(finding, "the THP policy was not observed");
    if (streq(policy.effective, "always"))
        return;
    finding_set(finding, SEVERITY_INFO, "%s of anonymous memory is on base pages under %s; %s%s%s",
                show_bytes(anon - huge).text, policy.effective,
                isnan(speedup) ? "what THPs would gain was not measured" : "THPs gain up to ",
                isnan(speedup) ? "" : show_percent(speedup - 1).text,
                isnan(speedup) ? "" : " in micro-benchmarks here");
    evidence(finding, "anon_bytes", anon);
    evidence(finding, "thp_anon_bytes", huge);
    evidence(finding, "best_speedup", speedup);
    name_victim(finding, NULL, main_holder(now, M_CGROUP_ANON, anon));
    advise_word(finding, "Unless THP is off on purpose, allow it to programs that ask:",
                policy.effective_file, "madvise", policy.effective);
    if (streq(policy.effective, "never") &&
        streq(boot_option(now, "transparent_hugepage") ?: "", "never"))
        advise(finding,
               "Change transparent_hugepage= on the kernel command line to match. Until the next "
               "boot, policy_override will report the difference.",
               NULL, NULL);
    advise(finding, "Measure what the program itself would gain:", "thpmon compare -- COMMAND",
           NULL);
    advise_launch(finding,
                  "If it gains, have its allocator ask for THPs (here glibc 2.35 or later)",
                  "Environment=GLIBC_TUNABLES=glibc.malloc.hugetlb=1",
                  "GLIBC_TUNABLES=glibc.malloc.hugetlb=1");
}
