/* The status page's plots. */
#include "daemon/render/page.h"
#include "daemon/render/svg.h"

#define PLOTTED_NODES 16

static struct word show_bound(double seconds)
{
    return isinf(seconds) ? (struct word){ "more" } : show_seconds(seconds);
}

static void plot_stalls(struct text *text, const struct tracer *tracer)
{
    static const char *const names[STALL_KINDS] = { "compaction", "reclaim",
                                                    "cgroup-limit reclaim" };
    double bounds[BUCKETS], counts[STALL_KINDS][BUCKETS], total = 0;
    struct chart chart = { .x = bounds,
                           .count = BUCKETS,
                           .bars = true,
                           .log_y = true,
                           .show_x = show_bound,
                           .show_y = show_number };

    for (enum trace_kind kind = 0; tracer && kind < STALL_KINDS; kind++) {
        if (!tracer_durations(tracer, kind, counts[kind]))
            continue;
        for (size_t i = 0; i < BUCKETS; i++) {
            bounds[i] = bucket_seconds(i);
            total += counts[kind][i];
        }
        FORMAT(chart.curve[chart.curves].name, "%s", names[kind]);
        chart.curve[chart.curves++].y = counts[kind];
    }
    chart.title = total > 0 ? "Stalls since thpmon started, lasting up to"
                            : "Stalls since thpmon started: none";
    if (chart.curves)
        svg_chart(text, 0, &chart);
}

static double byte_unit(double most)
{
    return pow(KIB, floor(log(fmax(most, 1)) / log(KIB)));
}

static struct word show_pages(double pages)
{
    struct word word;

    FORMAT(word.text, "%.0f p", pages);
    return word;
}

/* Where a replay does not tell the page size, both axes are in pages. */
static void plot_node(struct text *text, const struct facts *facts, uint64_t node)
{
    double page = facts_page_size(facts), huge = facts_thp_size(facts), most = 0;
    double sizes[MAX_ORDERS], small[MAX_ORDERS] = { 0 }, large[MAX_ORDERS] = { 0 };
    char title[96];
    struct chart chart = { .title = title,
                           .x = sizes,
                           .count = facts->zones.orders,
                           .curve = { { "free", small }, { "large enough for a THP", large } },
                           .curves = huge > page ? 2 : 1,
                           .bars = true };

    for (size_t order = 0; order < chart.count; order++) {
        double *bar;

        sizes[order] = ldexp(page > 0 ? page : 1, (int)order);
        bar = &(chart.curves == 2 && sizes[order] >= huge ? large : small)[order];
        for (size_t i = 0; i < facts->zones.count; i++)
            if (facts->zones.zone[i].node == node)
                *bar += (double)facts->zones.zone[i].free_blocks[order] * sizes[order];
        most = fmax(most, *bar);
    }
    FORMAT(title, "Node %s: free %s by block size", show_count(node).text,
           page > 0 ? "memory" : "pages");
    FORMAT(chart.curve[0].name, "%s", chart.curves == 2 ? "too small for a THP" : "free");
    chart.show_x = page > 0 ? show_bytes : show_pages;
    chart.show_y = page > 0 ? show_bytes : show_number;
    chart.y_unit = page > 0 ? byte_unit(most) : 1;
    if (chart.count)
        svg_chart(text, 0, &chart);
}

void plot_present(struct text *text, const struct page *page)
{
    const struct memory_zones *zones = &page->facts->zones;
    size_t nodes = 0;

    svg_speedups(text, 0, page->results);
    plot_stalls(text, page->tracer);
    for (size_t i = 0; i < zones->count; i++)
        if ((i == 0 || zones->zone[i].node != zones->zone[i - 1].node) && ++nodes <= PLOTTED_NODES)
            plot_node(text, page->facts, zones->zone[i].node);
    if (nodes > PLOTTED_NODES)
        text_printf(text, "<p class='soft'>%zu more nodes are in the metrics.</p>",
                    nodes - PLOTTED_NODES);
}

static double rate(const struct minute *minute, int flow)
{
    return minute->flow[flow] / minute->seconds;
}

static double level(const struct minute *minute, int which)
{
    return minute->level[which];
}

static double worst(const struct minute *minute, int unused)
{
    (void)unused;
    return minute->worst ? minute->worst->seconds : NAN;
}

static const struct day_plot {
    const char *title;
    struct word (*show)(double value);
    struct day_curve {
        const char *name;
        double (*value)(const struct minute *minute, int which);
        int which;
    } curve[3];
} day_plots[] = {
    { "Stalls a second",
      show_number,
      { { "compaction", rate, FLOW_COMPACTIONS },
        { "reclaim", rate, FLOW_RECLAIMS },
        { "thpmon's own compaction", rate, FLOW_OWN_COMPACTIONS } } },
    { "Longest traced stall", show_seconds, { { "of each minute", worst, 0 } } },
    { "THPs a second",
      show_number,
      { { "faulted in", rate, FLOW_THP_FAULTS },
        { "fell back", rate, FLOW_FALLBACKS },
        { "collapsed", rate, FLOW_COLLAPSES } } },
    { "Memory",
      show_bytes,
      { { "anonymous THPs", level, LEVEL_THP }, { "available", level, LEVEL_AVAILABLE } } },
    { "Pressure and fragmentation",
      show_percent,
      { { "memory pressure", rate, FLOW_PRESSURE },
        { "free memory too scattered for a THP", level, LEVEL_UNUSABLE } } },
};

static struct word show_clock(double time)
{
    struct word word;

    FORMAT(word.text, "%.5s", strchr(show_time(time).text, 'T') + 1);
    return word;
}

static void plot_series(struct text *text, const struct minutes *day, const struct day_plot *plot,
                        struct chart chart)
{
    CLEANUP(free_pointer)
    double *values = check_alloc(calloc(LENGTH(plot->curve) * day->count, sizeof *values));
    double most = NAN;

    for (const struct day_curve *curve = plot->curve;
         curve < plot->curve + LENGTH(plot->curve) && curve->name; curve++) {
        double *y = values + chart.curves * day->count, highest = NAN;

        for (size_t i = 0; i < day->count; i++) {
            y[i] = curve->value(minute_at(day, i), curve->which);
            highest = fmax(highest, y[i]);
        }
        if (isnan(highest) || (curve->which == FLOW_OWN_COMPACTIONS && highest == 0))
            continue;
        most = fmax(most, highest);
        FORMAT(chart.curve[chart.curves].name, "%s", curve->name);
        chart.curve[chart.curves++].y = y;
    }
    chart.title = plot->title;
    chart.show_y = plot->show;
    chart.y_unit = plot->show == show_bytes ? byte_unit(most) : 1;
    if (chart.curves)
        svg_chart(text, 0, &chart);
}

/* Minutes are placed by their age, so that a step of the wall clock does not fold the axis. */
void plot_day(struct text *text, const struct minutes *day)
{
    static const double steps[] = { 1, 2, 5, 15, 30, 60, 120, 240 };
    CLEANUP(free_pointer) double *times = check_alloc(calloc(day->count + 1, sizeof *times));
    struct chart chart = { .x = times, .count = day->count, .show_x = show_clock };
    const struct minute *last;

    if (day->count < 2) {
        text_put(text, "<p class='soft'>Plots appear after a minute.</p>");
        return;
    }
    last = minute_at(day, day->count - 1);
    for (size_t i = 0; i < day->count; i++) {
        const struct minute *minute = minute_at(day, i);
        double by_age = last->time - (last->ended - minute->ended);

        times[i] = fabs(by_age - minute->time) < 120 ? minute->time : by_age;
    }
    for (size_t i = 0; i < LENGTH(steps) && 6 * chart.x_step < last->time - times[0]; i++)
        chart.x_step = 60 * steps[i];
    for (size_t i = 0; i < LENGTH(day_plots); i++)
        plot_series(text, day, &day_plots[i], chart);
}
