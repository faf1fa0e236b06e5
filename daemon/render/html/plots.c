/* The status page's plots. */
#include "daemon/render/html/svg.h"
#include "daemon/render/page.h"
#include "daemon/render/timeline.h"

#define PLOTTED_NODES 16
#define MOST_POINTS 96

static struct word show_bound(double seconds)
{
    return isinf(seconds) ? (struct word){ "more" } : show_seconds(seconds);
}

static struct word show_bucket(double seconds, double unused)
{
    struct word word;

    (void)unused;
    FORMAT(word.text, "%s%.16s", isinf(seconds) ? "" : "up to ", show_bound(seconds).text);
    return word;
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
                           .show_spot = show_bucket,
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
    chart.title =
        total > 0 ? "Stalls since the start, lasting up to" : "Stalls since thpmon started: none";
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
        { "thpmon's own", rate, FLOW_OWN_COMPACTIONS } } },
    { "Longest traced stall", show_seconds, { { "of each minute", worst, 0 } } },
    { "THPs a second",
      show_number,
      { { "faulted in", rate, FLOW_THP_FAULTS },
        { "fell back", rate, FLOW_FALLBACKS },
        { "collapsed", rate, FLOW_COLLAPSES } } },
    { "Memory in THPs", show_bytes, { { "anonymous", level, LEVEL_THP } } },
    { "Available memory", show_bytes, { { "available", level, LEVEL_AVAILABLE } } },
    { "Pressure and fragmentation",
      show_percent,
      { { "memory pressure", rate, FLOW_PRESSURE },
        { "too scattered for a THP", level, LEVEL_UNUSABLE } } },
};

static struct word show_clock(double time)
{
    struct word word;

    FORMAT(word.text, "%.5s", CLOCK(time));
    return word;
}

static struct word show_day_and_clock(double time)
{
    struct word word;

    FORMAT(word.text, "%.11s", show_date(time).text + strlen("1970-"));
    return word;
}

static struct word show_point(double time, double seconds)
{
    struct word word;

    FORMAT(word.text, "%.11s%s%.9s", show_day_and_clock(time).text,
           seconds > 60 ? ", worst of " : "", seconds > 60 ? show_seconds(seconds).text : "");
    return word;
}

/* Minutes are placed by their age, so that a step of the wall clock does not fold the axis. */
static double place_of(const struct minutes *minutes, const struct minute *minute)
{
    double by_age = minutes->span.until - (minutes->now - minute->ended);

    return !minutes->span.open || fabs(by_age - minute->time) < 180 ? minute->time : by_age - 30;
}

/* A point is the worst of its minutes, so that a spike shows at any scale. Returns the latest
 * value. */
static double fill_curve(const struct minutes *minutes, const struct day_curve *curve,
                         const struct chart *chart, double *y)
{
    bool less_is_worse = curve->value == level && curve->which == LEVEL_AVAILABLE;
    double latest = NAN;

    for (size_t i = 0; i < chart->count; i++)
        y[i] = NAN;
    for (size_t i = 0; i < minutes->count; i++) {
        const struct minute *minute = minute_at(minutes, i);
        double point = floor((place_of(minutes, minute) - chart->x[0]) / chart->x_width);
        double value = curve->value(minute, curve->which);

        if (!isfinite(value) || !(point >= 0 && point < (double)chart->count))
            continue;
        y[(size_t)point] = (less_is_worse ? fmin : fmax)(y[(size_t)point], value);
        latest = value;
    }
    return latest;
}

static void plot_series(struct text *text, const struct minutes *minutes,
                        const struct day_plot *plot, struct chart chart)
{
    double values[LENGTH(plot->curve)][MOST_POINTS + 1], most = NAN;

    for (const struct day_curve *curve = plot->curve;
         curve < plot->curve + LENGTH(plot->curve) && curve->name; curve++) {
        struct curve *drawn = &chart.curve[chart.curves];
        double *y = values[chart.curves], latest = fill_curve(minutes, curve, &chart, y),
               highest = NAN;

        for (size_t i = 0; i < chart.count; i++)
            highest = fmax(highest, y[i]);
        if (isnan(highest) ||
            (curve->value == rate && curve->which == FLOW_OWN_COMPACTIONS && highest == 0))
            continue;
        most = fmax(most, highest);
        FORMAT(drawn->name, "%s", curve->name);
        FORMAT(drawn->note, curve->value == level ? ", last %s" : ", peak %s",
               plot->show(curve->value == level ? latest : highest).text);
        drawn->y = y;
        chart.curves++;
    }
    chart.title = plot->title;
    chart.show_y = plot->show;
    chart.y_unit = plot->show == show_bytes ? byte_unit(most) : 1;
    if (chart.curves)
        svg_chart(text, 0, &chart);
}

/* The shortest round time that is at least so long. */
static double round_step(double seconds)
{
    static const double minutes[] = { 1, 2, 5, 10, 15, 30, 60, 120, 180, 240, 360, 720 };

    for (size_t i = 0; i < LENGTH(minutes); i++)
        if (60 * minutes[i] >= seconds - 1)
            return 60 * minutes[i];
    return ceil(seconds / DAY) * DAY;
}

/* `times` has room for MOST_POINTS + 1. */
static struct chart time_chart(const struct minutes *minutes, double since, double *times,
                               double least_width)
{
    double seconds = minutes->span.until - since;
    bool has_dates = seconds > DAY + 1;
    struct chart chart = { .x = times,
                           .x_width = round_step(fmax(seconds / MOST_POINTS, least_width)),
                           .x_step = round_step(seconds / (has_dates ? 2.5 : 5)),
                           .show_x = has_dates ? show_day_and_clock : show_clock,
                           .show_spot = show_point };

    for (double time = floor(since / chart.x_width) * chart.x_width;
         time < minutes->span.until && chart.count <= MOST_POINTS; time += chart.x_width)
        times[chart.count++] = time;
    return chart;
}

/* A point stands for many minutes, and may hide a gap among them. */
static void mark_gaps(const struct minutes *minutes, struct chart *chart, bool *follows_gap)
{
    struct span gap;

    for (size_t i = 1; i < minutes->count; i++) {
        const double point =
            floor((place_of(minutes, minute_at(minutes, i)) - chart->x[0]) / chart->x_width);

        if (minutes_gap(minutes, i, &gap) && point >= 0 && point < (double)chart->count)
            follows_gap[(size_t)point] = true;
    }
    chart->follows_gap = follows_gap;
}

void plot_minutes(struct text *text, const struct minutes *minutes, double since)
{
    double times[MOST_POINTS + 1];
    bool follows_gap[MOST_POINTS + 1] = { 0 };
    struct chart chart = time_chart(minutes, since, times, 0);

    if (chart.count)
        mark_gaps(minutes, &chart, follows_gap);
    for (size_t i = 0; chart.count && i < LENGTH(day_plots); i++)
        plot_series(text, minutes, &day_plots[i], chart);
}

static const struct past_service *find_service(const struct minute *minute, const char *name)
{
    for (size_t i = 0; i < minute->service_count; i++)
        if (streq(minute->services[i].name, name))
            return &minute->services[i];
    return NULL;
}

/* Services are read at least every half hour. */
void plot_service(struct text *text, const struct minutes *minutes, const char *name)
{
    double times[MOST_POINTS + 1] = { 0 }, all[MOST_POINTS + 1], huge[MOST_POINTS + 1],
                               zero[MOST_POINTS + 1], most = NAN, since = NAN;
    struct chart chart;

    for (size_t i = minutes ? minutes->count : 0; i--;)
        if (find_service(minute_at(minutes, i), name))
            since = fmin(minute_at(minutes, i)->time, minutes->span.until - 3 * 3600);
    if (!minutes || isnan(since))
        return text_put(text,
                        "<p class='soft'>Nothing is recorded of it. History keeps the " DIGITS_OF(
                            KEPT_SERVICES) " largest services.</p>");
    chart = time_chart(minutes, since, times, 1800);
    for (size_t i = 0; i < chart.count; i++)
        all[i] = huge[i] = zero[i] = NAN;
    for (size_t i = 0; i < minutes->count; i++) {
        const struct past_service *past = find_service(minute_at(minutes, i), name);
        const double point = floor((minute_at(minutes, i)->time - times[0]) / chart.x_width);

        if (!past || !(point >= 0 && point < (double)chart.count))
            continue;
        all[(size_t)point] = past->bytes[SIZE_ANON] + or_zero(past->bytes[SIZE_SHARED]) +
                             or_zero(past->bytes[SIZE_HUGETLB]);
        huge[(size_t)point] = past->bytes[SIZE_HUGE] + or_zero(past->bytes[SIZE_HUGETLB]);
        zero[(size_t)point] = past->bytes[SIZE_ZERO];
        most = fmax(most, all[(size_t)point]);
    }
    chart.title = "Memory";
    chart.show_y = show_bytes;
    chart.y_unit = byte_unit(most);
    chart.curve[chart.curves++] = (struct curve){ "all", all };
    chart.curve[chart.curves++] = (struct curve){ "huge", huge };
    chart.curve[chart.curves++] = (struct curve){ "zeroes in THPs", zero };
    svg_chart(text, 0, &chart);
}
