/* The status page's plots. */
#include "daemon/findings/rule.h"
#include "daemon/render/page.h"
#include "daemon/render/svg.h"

#define MAX_BUCKETS 16
#define MAX_ORDERS 24
#define PLOTTED_NODES 16

static struct word show_bound(double seconds)
{
    return isinf(seconds) ? (struct word){ "more" } : show_seconds(seconds);
}

static void plot_stalls(struct text *text, const struct snapshot *snapshot)
{
    static const struct {
        enum metric_id metric;
        const char *label, *name;
    } kinds[] = { { M_COMPACTION_DURATION, "direct", "compaction" },
                  { M_RECLAIM_DURATION, "reclaim", "reclaim" },
                  { M_RECLAIM_DURATION, "memcg_reclaim", "cgroup-limit reclaim" } };
    double bounds[MAX_BUCKETS], counts[LENGTH(kinds)][MAX_BUCKETS] = { 0 }, total = 0;
    struct chart chart = {
        .x = bounds, .bars = true, .log_y = true, .show_x = show_bound, .show_y = show_number
    };

    for (size_t kind = 0; kind < LENGTH(kinds); kind++) {
        double below = 0;
        size_t count = 0;

        FOR_SAMPLES (sample, snapshot, kinds[kind].metric) {
            double bound = strtod(sample_label(snapshot, sample, 1), NULL);

            if (!streq(sample_label(snapshot, sample, 0), kinds[kind].label) || !(bound > 0) ||
                count == MAX_BUCKETS)
                continue;
            bounds[count] = bound;
            counts[kind][count++] = sample_value(sample) - below;
            below = sample_value(sample);
        }
        if (!count)
            continue;
        total += below;
        chart.count = count;
        FORMAT(chart.curve[chart.curves].name, "%s", kinds[kind].name);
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
static void plot_node(struct text *text, const struct snapshot *snapshot, const char *node)
{
    double page = base_page_size(snapshot), huge = gauge(snapshot, M_THP_PAGE_SIZE), most = 0;
    double sizes[MAX_ORDERS], small[MAX_ORDERS] = { 0 }, large[MAX_ORDERS] = { 0 };
    char title[64];
    struct chart chart = { .title = title,
                           .x = sizes,
                           .curve = { { "free", small }, { "large enough for a THP", large } },
                           .curves = huge > page ? 2 : 1,
                           .bars = true };

    for (int order = 0; order < MAX_ORDERS; order++)
        sizes[order] = ldexp(page > 0 ? page : 1, order);
    FOR_SAMPLES (sample, snapshot, M_FREE_BLOCKS) {
        size_t order = strtoul(sample_label(snapshot, sample, 2), NULL, 10);
        double *bar;

        if (!streq(sample_label(snapshot, sample, 0), node) || order >= MAX_ORDERS)
            continue;
        bar = &(chart.curves == 2 && sizes[order] >= huge ? large : small)[order];
        *bar += sample_value(sample) * sizes[order];
        most = fmax(most, *bar);
        chart.count = MAX(chart.count, order + 1);
    }
    FORMAT(title, "Node %s: free %s by block size", node, page > 0 ? "memory" : "pages");
    FORMAT(chart.curve[0].name, "%s", chart.curves == 2 ? "too small for a THP" : "free");
    chart.show_x = page > 0 ? show_bytes : show_pages;
    chart.show_y = page > 0 ? show_bytes : show_number;
    chart.y_unit = page > 0 ? byte_unit(most) : 1;
    if (chart.count)
        svg_chart(text, 0, &chart);
}

void plot_present(struct text *text, const struct page *page)
{
    const char *last = "";
    size_t nodes = 0;

    svg_speedups(text, 0, page->results);
    plot_stalls(text, page->snapshot);
    FOR_SAMPLES (sample, page->snapshot, M_FREE_BLOCKS) {
        const char *node = sample_label(page->snapshot, sample, 0);

        if (!streq(node, last) && ++nodes <= PLOTTED_NODES)
            plot_node(text, page->snapshot, node);
        last = node;
    }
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
    { "Strain",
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
