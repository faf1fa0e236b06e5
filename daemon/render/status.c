#include "daemon/render/status.h"

#include "daemon/render/results.h"
#include "probes/cgroup/identity.h"

#define MOST_LISTED 3

/* Lines are built from clauses, and one that has none is left out. */
struct line_builder {
    struct report *report;
    const struct rule_input *input;
    struct text clauses;
};

static void clause(struct line_builder *line, bool known, const char *format, const char *value)
{
    const char *gap = strstr(format, "%s");

    if (known)
        text_printf(&line->clauses, "%s%.*s%s%s", line->clauses.length ? ", " : "",
                    (int)(gap - format), format, value, gap + 2);
}

static void figure(struct line_builder *line, const char *format, struct word (*show)(double),
                   double value)
{
    if (isfinite(value))
        clause(line, true, format, show(value).text);
}

static void end_line(struct line_builder *line, enum section section, const char *label)
{
    struct report *report = line->report;

    if (!line->clauses.length)
        return;
    *APPEND(report->line, report->line_count) =
        (struct status_line){ section, clean_dup(label), clean_dup(line->clauses.data) };
    line->clauses.length = 0;
}

static double positive(double value)
{
    return value > 0 ? value : NAN;
}

static void add_policy(struct line_builder *line)
{
    const struct facts *facts = line->input->facts;

    clause(line, *facts->thp.enabled, "enabled %s", facts->thp.enabled);
    clause(line, *facts->thp.defrag, "defrag %s", facts->thp.defrag);
    clause(line, *facts->thp.shmem, "shmem %s", facts->thp.shmem);
    figure(line, "size %s", show_bytes, facts_thp_size(facts));
    end_line(line, SECTION_POLICY, "THP");
    for (size_t i = 0; i < facts->thp.by_size.count; i++) {
        double size = (double)facts->thp.by_size.size[i].page_size;
        const char *mode = facts->thp.by_size.size[i].enabled;

        if (*mode && !streq(mode, size == facts_thp_size(facts) ? "inherit" : "never")) {
            figure(line, "%s ", show_bytes, size);
            text_put(&line->clauses, mode);
        }
    }
    end_line(line, SECTION_POLICY, "by size");
}

static void add_smaller_sizes(struct line_builder *line)
{
    const struct facts *facts = line->input->facts;
    const double all = facts_small_thp_bytes(facts);

    for (size_t i = 0; i < facts->thp_sizes.count; i++) {
        const struct thp_size *size = &facts->thp_sizes.size[i];

        if (size->page_size == facts->host.thp_size || !(size->anon > 0))
            continue;
        figure(line, "%s", show_bytes, size->anon);
        text_printf(&line->clauses, " in THPs of %s", show_bytes((double)size->page_size).text);
    }
    figure(line, "%s of anonymous memory", show_percent, positive(all / facts->memory.anon));
    for (size_t i = 0; all > 0 && i < facts->services.count; i++)
        clause(line, facts->services.service[i].smaller > all / 2, "most of it in %s",
               facts->services.service[i].name);
    end_line(line, SECTION_USE, "smaller");
}

static void add_use(struct line_builder *line)
{
    const struct facts *facts = line->input->facts;
    double huge = facts->memory.thp_anon;
    struct pool_usage pools = facts_pool_usage(facts);
    struct node_fragmentation worst = facts_worst_fragmentation(facts);
    const char *holder = huge > 0 ? MAIN_HOLDER(facts, thp_anon, huge) : NULL;

    figure(line, "%s", show_bytes, huge);
    figure(line, "%s of anonymous memory", show_percent, huge / facts->memory.anon);
    clause(line, holder, "most of it in %s", cgroup_title(holder).text);
    figure(line, "and %s shared", show_bytes, positive(facts->memory.thp_shmem));
    figure(line, "and %s of files", show_bytes, positive(facts->memory.thp_file));
    end_line(line, SECTION_USE, "THP");
    add_smaller_sizes(line);
    for (size_t i = 0; i < pools.count; i++) {
        const struct hugetlb_pool *pool = &pools.pool[i];

        if (!(pool->pages > 0))
            continue;
        figure(line, "%s", show_bytes, pool->pages * pool->page_size);
        text_printf(&line->clauses, " in %s pages", show_bytes(pool->page_size).text);
        figure(line, "%s idle", show_percent, pool_idle_pages(pool) / pool->pages);
        end_line(line, SECTION_USE, "hugetlb");
    }
    figure(line, "%s", show_bytes, facts->memory.total);
    figure(line, "%s available", show_bytes, facts_available_memory(facts));
    figure(line, "%s of free memory too scattered", show_percent, worst.unusable);
    if (worst.node_count > 1)
        text_printf(&line->clauses, " on node %s", show_count(worst.node).text);
    end_line(line, SECTION_USE, "memory");
}

static void add_gain(struct line_builder *line)
{
    const struct results *results = line->input->results;

    for (size_t i = 0; results && i < results->count; i++) {
        const struct result *result = &results->result[i];

        if (result->status != STATUS_OK || isnan(result->speedup.estimate))
            continue;
        text_printf(&line->clauses, "%s on %s: %s", result->name, result->backing,
                    show_speedup(result->speedup).text);
        clause(line, true, "%s", verdict_names[stats_verdict(result->speedup)]);
        figure(line, "CPU %s busy", show_percent, result->cpu_busy);
        figure(line, "%s ago", show_age, line->report->time - result->time);
        end_line(line, SECTION_GAIN, result->benchmark);
    }
}

static bool same_reason(const struct result *a, const struct result *b)
{
    return streq(a->reason, b->reason) && streq(a->backing, b->backing) && a->status == b->status;
}

/* Why a case has no result, or what to know about the one that it has. Experiments with the same
 * reason share a line. */
static void add_gain_reasons(struct line_builder *line)
{
    const struct results *results = line->input->results;

    for (size_t i = 0; results && i < results->count; i++) {
        const struct result *result = &results->result[i];
        const char *listed = "";

        for (size_t at = 0; *result->reason && at < results->count; at++) {
            const struct result *other = &results->result[at];

            if (!same_reason(other, result))
                continue;
            if (at < i)
                break;
            clause(line, !streq(listed, other->benchmark), "%s", other->benchmark);
            listed = other->benchmark;
        }
        if (line->clauses.length)
            text_printf(&line->clauses, " on %s: %s", result->backing, result->reason);
        end_line(line, SECTION_GAIN, result->status == STATUS_OK ? "caveat" : "no result");
    }
}

static void add_cost(struct line_builder *line)
{
    const struct delta *recent = &line->input->recent;
    const double *increase = recent->increase;

    if (recent->seconds == 0)
        return;
    figure(line, "%s in compaction", show_number, increase[COMPACT_STALLS]);
    figure(line, "%s in reclaim", show_number, increase[RECLAIM_STALLS]);
    figure(line, "memory pressure %s", show_percent, increase[SOME_PRESSURE] / recent->seconds);
    end_line(line, SECTION_COST, "stalls");
    figure(line, "%s got a THP", show_number, increase[THP_FAULTS]);
    figure(line, "%s fell back", show_number, increase[THP_FALLBACKS]);
    end_line(line, SECTION_COST, "faults");
    figure(line, "kcompactd %s", show_percent, increase[KCOMPACTD_SECONDS] / recent->seconds);
    figure(line, "khugepaged %s", show_percent, increase[KHUGEPAGED_SECONDS] / recent->seconds);
    end_line(line, SECTION_COST, "CPU");
    figure(line, "thpmon's own round, which took %s", show_seconds,
           positive(recent->round_seconds));
    figure(line, "%s THP faults", show_number,
           positive(recent->round.thp_faults + recent->round.thp_fallbacks));
    figure(line, "%s stalls", show_number,
           positive(recent->round.compact_stalls + recent->round.reclaim_stalls));
    end_line(line, SECTION_COST, "left out");
}

/* 0 for the kernel's background threads, since nobody waits for them. */
static double stalled_seconds(const struct task_delta *task)
{
    if (is_background_thread(task->comm, task->cgroup))
        return 0;
    return task->increase[TASK_COMPACTION_SECONDS] + task->increase[TASK_RECLAIM_SECONDS];
}

static void add_payers(struct line_builder *line)
{
    const struct delta *recent = &line->input->recent;
    double above = INFINITY;

    for (size_t listed = 0; listed < MOST_LISTED; listed++) {
        const struct task_delta *top = NULL;

        for (size_t i = 0; i < recent->task_count; i++)
            if (stalled_seconds(&recent->task[i]) < above &&
                stalled_seconds(&recent->task[i]) > (top ? stalled_seconds(top) : 0))
                top = &recent->task[i];
        if (!top)
            break;
        above = stalled_seconds(top);
        figure(line, "%s in compaction", show_seconds,
               positive(top->increase[TASK_COMPACTION_SECONDS]));
        figure(line, "%s in reclaim", show_seconds, positive(top->increase[TASK_RECLAIM_SECONDS]));
        clause(line, *top->cgroup, "cgroup %s", cgroup_title(top->cgroup).text);
        end_line(line, SECTION_PAYERS, *top->comm ? top->comm : "others");
    }
    clause(line, !line->input->no_tracing && isinf(above) && recent->seconds > 0, "%s",
           recent->increase[COMPACT_STALLS] + recent->increase[RECLAIM_STALLS] > 0
               ? "no application's stall took time that could be traced"
               : "no stall was traced");
    end_line(line, SECTION_PAYERS, "nobody");
}

static void add_unobserved(struct line_builder *line)
{
    const struct rule_input *input = line->input;
    const struct rule_outcome *rules = line->report->rule;

    clause(line, input->no_benchmarks, "%s", input->no_benchmarks);
    end_line(line, SECTION_UNOBSERVED, "gain");
    clause(line, input->no_tracing, "%s", input->no_tracing);
    end_line(line, SECTION_UNOBSERVED, "who pays");
    for (const struct source_health *source = input->facts->health;
         source < input->facts->health + MAX_SOURCES; source++)
        clause(line, source->failed && !source->lost, "%s", source->name);
    end_line(line, SECTION_UNOBSERVED, "sources");
    for (size_t i = 0; i < line->report->coverage.lost_count; i++) {
        const struct lost_source *source = &line->report->coverage.lost[i];

        text_printf(&line->clauses, "%s: %s", source->name, source->cause);
        end_line(line, SECTION_UNOBSERVED, "lost");
    }

    /* Rules that lack the same thing share a line. */
    for (size_t i = 0; i < RULE_COUNT; i++) {
        for (size_t other = 0; rules[i].reason && other < RULE_COUNT; other++) {
            if (!rules[other].reason || !streq(rules[other].reason, rules[i].reason))
                continue;
            if (other < i)
                break;
            clause(line, true, "%s", rules[other].id);
        }
        if (line->clauses.length)
            text_printf(&line->clauses, ": %s", rules[i].reason);
        end_line(line, SECTION_UNOBSERVED, "not judged");
    }
}

void report_add_status(struct report *report, const struct rule_input *input)
{
    struct line_builder line = { report, input };

    add_policy(&line);
    add_use(&line);
    add_gain(&line);
    add_gain_reasons(&line);
    add_cost(&line);
    add_payers(&line);
    add_unobserved(&line);
    text_free(&line.clauses);
}

void put_evidence(struct text *text, const struct finding *finding)
{
    static const struct {
        const char *ending, *unit;
        struct word (*show)(double value);
    } units[] = {
        { "_bytes", "", show_bytes },   { "_seconds", "", show_seconds },
        { "_ratio", "", show_percent }, { "_per_second", "/s", show_number },
        { "", "", show_number },
    };

    for (size_t i = 0; i < finding->evidence.count; i++) {
        const char *name = finding->evidence.figure[i].name;
        size_t unit = 0, length = strlen(name);

        while (strlen(units[unit].ending) > length ||
               !streq(name + length - strlen(units[unit].ending), units[unit].ending))
            unit++;
        text_put(text, i ? ", " : "");
        for (size_t at = 0; at < length - strlen(units[unit].ending); at++)
            text_add(text, name[at] == '_' ? " " : &name[at], 1);
        text_printf(text, " %s%s", units[unit].show(finding->evidence.figure[i].value).text,
                    units[unit].unit);
    }
}

bool is_among_steps(const struct report *report, const char *undo)
{
    for (size_t i = 0; i < report->finding_count; i++)
        for (size_t k = 0; k < report->finding[i].steps.count; k++)
            if (streq(report->finding[i].steps.step[k].undo ?: "", undo))
                return true;
    return false;
}
