/* What stands out over days, for somebody who does not yet know where to look. */
#include "daemon/render/text/table.h"
#include "daemon/render/timeline.h"

#define SHOWN 5
#define MOST_SERVICES 64 /* that are followed; a new one replaces the smallest */

static void put_longest_stalls(struct text *text, const struct minutes *minutes)
{
    const struct stall *longest[SHOWN + 1] = { 0 };
    struct table table = { .align = "lrlll" };

    for (size_t i = 0; i < minutes->count; i++) {
        const struct stall *stall = minute_at(minutes, i)->worst;
        size_t at = SHOWN;

        for (; stall && at && (!longest[at - 1] || longest[at - 1]->seconds < stall->seconds); at--)
            longest[at] = longest[at - 1];
        longest[at] = stall;
    }
    if (!longest[1]) /* the summary names a single one */
        return;
    text_put(text, "\nThe longest stalls, of different minutes\n");
    table_titles(&table, "UTC|stall|in|process|cgroup");
    for (size_t i = 0; i < SHOWN && longest[i]; i++) {
        table_text(&table, show_date(longest[i]->time).text);
        table_text(&table, show_seconds(longest[i]->seconds).text);
        table_text(&table, kind_names[longest[i]->kind]);
        table_text(&table, longest[i]->comm);
        table_text(&table, cgroup_title(longest[i]->cgroup).text);
    }
    table_render(text, &table, 2, false);
}

struct service_peak {
    const struct past_service *service;
    double time, bytes;
};

static int compare_peaks(const void *one, const void *other)
{
    const struct service_peak *a = one, *b = other;

    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static void add_peak(struct service_peak *peaks, const struct past_service *service, double time)
{
    const double *size = service->bytes;
    double bytes =
        or_zero(size[SIZE_ANON]) + or_zero(size[SIZE_SHARED]) + or_zero(size[SIZE_HUGETLB]);
    struct service_peak *place = peaks;

    for (struct service_peak *peak = peaks; peak < peaks + MOST_SERVICES; peak++) {
        if (!peak->service || streq(peak->service->name, service->name)) {
            place = peak;
            break;
        }
        if (peak->bytes < place->bytes)
            place = peak;
    }
    if (bytes > place->bytes)
        *place = (struct service_peak){ service, time, bytes };
}

static void put_size(struct table *table, double bytes)
{
    table_text(table, isnan(bytes) ? "" : show_bytes(bytes).text);
}

static void put_largest_services(struct text *text, const struct minutes *minutes)
{
    struct service_peak peaks[MOST_SERVICES] = { 0 };
    struct table table = { .align = "lrrrl" };

    for (size_t i = 0; i < minutes->count; i++) {
        const struct minute *minute = minute_at(minutes, i);

        for (size_t service = 0; service < minute->service_count; service++)
            add_peak(peaks, &minute->services[service], minute->time);
    }
    qsort(peaks, MOST_SERVICES, sizeof *peaks, compare_peaks);
    if (!peaks[0].service)
        return;
    text_put(text, "\nThe largest services, each at its peak\n");
    table_titles(&table, "UTC|memory|in THPs|zeroes|service");
    for (size_t i = 0; i < SHOWN && peaks[i].service; i++) {
        table_text(&table, show_date(peaks[i].time).text);
        put_size(&table, peaks[i].bytes);
        put_size(&table, peaks[i].service->bytes[SIZE_HUGE]);
        put_size(&table, peaks[i].service->bytes[SIZE_ZERO]);
        table_text(&table, peaks[i].service->name);
    }
    table_render(text, &table, 2, false);
}

void timeline_highlights(struct text *text, const struct minutes *minutes)
{
    put_longest_stalls(text, minutes);
    put_largest_services(text, minutes);
}
