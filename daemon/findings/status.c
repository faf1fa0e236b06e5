/* The status lines: what is set, what is used, what it gains and costs, and what was not seen. */
#include "daemon/findings/engine.h"
#include "daemon/render/results.h"

#define MOST_LISTED 3

/* Lines are built from clauses, and one that has none is left out. */
struct sheet {
    struct report *report;
    const struct view *view;
    struct text clauses;
};

static void clause(struct sheet *sheet, bool known, const char *format, const char *value)
{
    const char *gap = strstr(format, "%s");

    if (known)
        text_printf(&sheet->clauses, "%s%.*s%s%s", sheet->clauses.length ? ", " : "",
                    (int)(gap - format), format, value, gap + 2);
}

static void figure(struct sheet *sheet, const char *format, struct word (*show)(double),
                   double value)
{
    if (isfinite(value))
        clause(sheet, true, format, show(value).text);
}

static void end_line(struct sheet *sheet, enum section section, const char *label)
{
    struct report *report = sheet->report;

    if (!sheet->clauses.length)
        return;
    report->line =
        check_alloc(reallocarray(report->line, report->line_count + 1, sizeof *report->line));
    report->line[report->line_count++] =
        (struct status_line){ section, clean_format("%s", label),
                              clean_format("%s", sheet->clauses.data) };
    sheet->clauses.length = 0;
}

static double positive(double value)
{
    return value > 0 ? value : NAN;
}

static void add_policy(struct sheet *sheet)
{
    const struct snapshot *now = sheet->view->now;
    struct policy policy = read_policy(now);

    clause(sheet, *policy.enabled, "enabled %s", policy.enabled);
    clause(sheet, *policy.defrag, "defrag %s", policy.defrag);
    clause(sheet, *policy.shmem, "shmem %s", policy.shmem);
    figure(sheet, "size %s", show_bytes, gauge(now, M_THP_PAGE_SIZE));
    end_line(sheet, SECTION_POLICY, "THP");
    FOR_SAMPLES (sample, now, M_MTHP_MODE) {
        double size = strtod(sample_label(now, sample, 0), NULL);
        const char *mode = sample_label(now, sample, 1);

        if (*mode && !streq(mode, size == gauge(now, M_THP_PAGE_SIZE) ? "inherit" : "never")) {
            figure(sheet, "%s ", show_bytes, size);
            text_put(&sheet->clauses, mode);
        }
    }
    end_line(sheet, SECTION_POLICY, "by size");
}

static void add_use(struct sheet *sheet)
{
    const struct snapshot *now = sheet->view->now;
    double huge = gauge(now, M_THP_ANON);
    struct pools pools = read_pools(now);
    struct fragmentation worst = worst_fragmentation(now);
    const char *holder = huge > 0 ? main_holder(now, M_CGROUP_THP_ANON, huge) : NULL;

    figure(sheet, "%s", show_bytes, huge);
    figure(sheet, "%s of anonymous memory", show_percent, huge / gauge(now, M_MEMORY_ANON));
    clause(sheet, holder, "most of it in %s", holder);
    figure(sheet, "and %s shared", show_bytes, positive(gauge(now, M_THP_SHMEM)));
    figure(sheet, "and %s of files", show_bytes, positive(gauge(now, M_THP_FILE)));
    end_line(sheet, SECTION_USE, "THP");
    for (size_t i = 0; i < pools.count; i++) {
        const struct pool *pool = &pools.pool[i];

        if (!(pool->pages > 0))
            continue;
        figure(sheet, "%s", show_bytes, pool->pages * pool->page_size);
        text_printf(&sheet->clauses, " in %s pages", show_bytes(pool->page_size).text);
        figure(sheet, "%s idle", show_percent, pool->idle / pool->pages);
        end_line(sheet, SECTION_USE, "hugetlb");
    }
    figure(sheet, "%s", show_bytes, gauge(now, M_MEMORY_TOTAL));
    figure(sheet, "%s available", show_bytes, memory_available(now));
    figure(sheet, "%s of free memory too scattered", show_percent, worst.unusable);
    if (worst.node_count > 1)
        text_printf(&sheet->clauses, " on node %s", worst.node);
    end_line(sheet, SECTION_USE, "memory");
}

static void add_gain(struct sheet *sheet)
{
    const struct results *results = sheet->view->results;

    for (size_t i = 0; results && i < results->count; i++) {
        const struct result *result = &results->result[i];

        if (result->status != STATUS_OK || isnan(result->speedup.estimate))
            continue;
        text_printf(&sheet->clauses, "%s on %s: %s", result->name, result->backing,
                    show_speedup(result->speedup).text);
        clause(sheet, true, "%s", verdict_names[stats_verdict(result->speedup)]);
        figure(sheet, "%s ago", show_seconds, fmax(1, round(sheet->report->time - result->time)));
        end_line(sheet, SECTION_GAIN, result->benchmark);
    }
}

static void add_cost(struct sheet *sheet)
{
    const struct span *span = &sheet->view->recent;
    const double *increase = span->increase;

    if (span->seconds == 0)
        return;
    figure(sheet, "%s in compaction", show_number, increase[COMPACT_STALLS]);
    figure(sheet, "%s in reclaim", show_number, increase[RECLAIM_STALLS]);
    figure(sheet, "memory pressure %s", show_percent, increase[SOME_WAITING] / span->seconds);
    end_line(sheet, SECTION_COST, "stalls");
    figure(sheet, "%s got a THP", show_number, increase[THP_FAULTS]);
    figure(sheet, "%s fell back", show_number, increase[THP_FALLBACKS]);
    end_line(sheet, SECTION_COST, "faults");
    figure(sheet, "kcompactd %s", show_percent, increase[KCOMPACTD_SECONDS] / span->seconds);
    figure(sheet, "khugepaged %s", show_percent, increase[KHUGEPAGED_SECONDS] / span->seconds);
    end_line(sheet, SECTION_COST, "CPU");
    figure(sheet, "%s, in which thpmon's own round ran", show_seconds, positive(span->left_out));
    end_line(sheet, SECTION_COST, "left out");
}

static double stalled_seconds(const struct tally *task)
{
    return task->amount[TASK_COMPACTION_SECONDS] + task->amount[TASK_RECLAIM_SECONDS];
}

static void add_payers(struct sheet *sheet)
{
    const struct tallies *tasks = &sheet->view->recent.tasks;
    double above = INFINITY;

    for (size_t listed = 0; listed < MOST_LISTED; listed++) {
        const struct tally *top = NULL;

        for (size_t i = 0; i < tasks->count; i++)
            if (stalled_seconds(&tasks->tally[i]) < above &&
                stalled_seconds(&tasks->tally[i]) > (top ? stalled_seconds(top) : 0))
                top = &tasks->tally[i];
        if (!top)
            break;
        above = stalled_seconds(top);
        figure(sheet, "%s in compaction", show_seconds,
               positive(top->amount[TASK_COMPACTION_SECONDS]));
        figure(sheet, "%s in reclaim", show_seconds, positive(top->amount[TASK_RECLAIM_SECONDS]));
        clause(sheet, *top->cgroup, "cgroup %s", top->cgroup);
        end_line(sheet, SECTION_PAYERS, *top->name ? top->name : "others");
    }
    clause(sheet, !sheet->view->no_tracing && isinf(above) && sheet->view->recent.seconds > 0, "%s",
           "no stall was traced");
    end_line(sheet, SECTION_PAYERS, "nobody");
}

static void add_unobserved(struct sheet *sheet)
{
    const struct view *view = sheet->view;
    const struct finding *findings = sheet->report->finding;

    clause(sheet, view->no_benchmarks, "%s", view->no_benchmarks);
    end_line(sheet, SECTION_UNOBSERVED, "gain");
    clause(sheet, view->no_tracing, "%s", view->no_tracing);
    end_line(sheet, SECTION_UNOBSERVED, "who pays");
    FOR_SAMPLES (sample, view->now, M_COLLECTOR_SUCCESS)
        clause(sheet, !sample->count, "%s", sample_label(view->now, sample, 0));
    end_line(sheet, SECTION_UNOBSERVED, "sources");

    /* Rules that lack the same thing share a line. */
    for (size_t i = 0; i < RULE_COUNT; i++) {
        for (size_t other = 0; findings[i].reason && other < RULE_COUNT; other++) {
            if (!findings[other].reason || !streq(findings[other].reason, findings[i].reason))
                continue;
            if (other < i)
                break;
            clause(sheet, true, "%s", findings[other].id);
        }
        if (sheet->clauses.length)
            text_printf(&sheet->clauses, ": %s", findings[i].reason);
        end_line(sheet, SECTION_UNOBSERVED, "not judged");
    }
}

void add_status(struct report *report, const struct view *view)
{
    struct sheet sheet = { report, view };

    add_policy(&sheet);
    add_use(&sheet);
    add_gain(&sheet);
    add_cost(&sheet);
    add_payers(&sheet);
    add_unobserved(&sheet);
    text_free(&sheet.clauses);
}
