#include "daemon/findings/coverage.h"

#include "probes/sources/sources.h"

/* A file's counters are not of one instant. */
#define COUNTER_SLACK 1000

const char *lost_evidence(const struct facts *facts, uint32_t sources)
{
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (sources & 1U << id && facts->health[id].lost)
            return facts->health[id].cause;
    return NULL;
}

bool any_source_is_off(const struct facts *facts, uint32_t sources)
{
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (sources & 1U << id && facts->health[id].off)
            return true;
    return false;
}

/* For a record that has only doubles. */
static size_t count_known(const void *record, size_t size)
{
    size_t known = 0;

    for (size_t offset = 0; offset < size; offset += sizeof(double)) {
        double figure;

        memcpy(&figure, (const char *)record + offset, sizeof figure);
        known += !isnan(figure);
    }
    return known;
}

size_t known_figures(const struct facts *facts)
{
    return count_known(&facts->vmstat, sizeof facts->vmstat) +
           count_known(&facts->memory, sizeof facts->memory) - !isnan(facts->memory.impossible);
}

static void doubt(struct coverage *coverage, bool holds, const char *what)
{
    if (holds && coverage->impossible_count < MAX_IMPOSSIBLE)
        coverage->impossible[coverage->impossible_count++] = what;
}

struct coverage coverage_of(const struct facts *facts)
{
    const struct source_health *cgroups = &facts->health[SOURCE_cgroups];
    const struct hugetlb_pool *pool = &facts->memory.default_pool;
    struct coverage coverage = {
        .has_cgroups = cgroups->name && !cgroups->failed,
        .only_own_container = facts->cgroups.is_of_container,
        .cgroups_skipped = facts->cgroups.over_limit + facts->cgroups.unreadable,
    };

    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (facts->health[id].lost)
            coverage.lost[coverage.lost_count++] =
                (struct lost_source){ facts->health[id].name, facts->health[id].cause };
    for (size_t i = 0; i < MEMINFO_DOUBTS; i++)
        doubt(&coverage, (unsigned)or_zero(facts->memory.impossible) & 1U << i, meminfo_doubts[i]);
    doubt(&coverage, pool->free > pool->pages + or_zero(pool->surplus) + COUNTER_SLACK,
          "HugePages_Free exceeds HugePages_Total");
    doubt(&coverage, facts->vmstat.compact_fail > facts->vmstat.compact_stall + COUNTER_SLACK,
          "compact_fail exceeds compact_stall");
    return coverage;
}

void put_coverage(struct text *text, const struct coverage *coverage)
{
    text_printf(text, "; %zu of %d rules judged", coverage->rules_judged, RULE_COUNT);
    if (!coverage->has_cgroups)
        text_put(text, "; no cgroup was read");
    else if (coverage->only_own_container)
        text_put(text, "; thpmon sees only its own container, and no other service of the host");
    else if (coverage->cgroups_skipped)
        text_printf(text, "; %s cgroup%s skipped", show_count(coverage->cgroups_skipped).text,
                    coverage->cgroups_skipped > 1 ? "s" : "");
    for (size_t i = 0; i < coverage->lost_count; i++)
        text_printf(text, "%s%s", i ? ", " : "; could not read ", coverage->lost[i].name);
    for (size_t i = 0; i < coverage->impossible_count; i++)
        text_printf(text, "%s%s", i ? ", " : "; impossible: ", coverage->impossible[i]);
}
