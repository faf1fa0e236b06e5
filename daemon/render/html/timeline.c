/* The past on the status page: the choice of a span, its summary, and its minutes. */
#include "daemon/render/timeline.h"
#include "daemon/render/html.h"
#include "daemon/render/page.h"

#define SHORTEST_PLOT 1800 /* seconds */

static void put_spans(struct text *text, const struct page *page)
{
    static const struct {
        const char *query, *name;
        double seconds;
    } spans[] = { { "30m", "30 minutes", 1800 },
                  { "3h", "3 hours", 3 * 3600 },
                  { "24h", "24 hours", DAY },
                  { "7d", "7 days", 7 * DAY },
                  { "14d", "14 days", 14 * DAY } };

    text_put(text, "<nav class='spans'>");
    for (size_t i = 0; i < LENGTH(spans) && spans[i].seconds <= fmax(DAY, page->retention); i++)
        text_printf(text, "<a href='?since=%s#timeline'%s>%s</a>", spans[i].query,
                    page->since && !page->until &&
                            fabs(page->minutes->seconds - spans[i].seconds) < 1
                        ? " aria-current='true'"
                        : "",
                    spans[i].name);
    text_put(text, "<a class='soft' href='api/v1/history?since=");
    text_url_part(text, page->since ?: "24h");
    text_put(text, page->until ? "&amp;until=" : "");
    text_url_part(text, page->until ?: "");
    text_put(text, "'>as JSON</a></nav>");
    span_form_html(text, page->since, page->until);
}

static void put_rows(struct text *text, const struct minutes *minutes)
{
    struct timeline_row row = { 0 };

    text_put(text, "<table><tr>");
    for (size_t i = 0; i < TIMELINE_COLUMNS; i++)
        html_put(text, i ? "<th class='r'>" : "<th>", timeline_titles[i], "</th>");
    for (size_t next = 0; timeline_next_row(minutes, &next, &row);) {
        if (*row.date.text)
            html_put(text, "</tr><tr><th>", row.date.text, "</th>");
        text_printf(text, "</tr>\n<tr data-key='%.0f'>", row.time);
        for (size_t i = 0; i < TIMELINE_COLUMNS; i++)
            html_put_prose(text, i ? "<td class='r'>" : "<td>", row.cell[i].text, "</td>");
        for (char *rest = row.notes.data, *note; row.notes.length && (note = next_line(&rest));)
            html_put(text, "</tr><tr><td colspan='" DIGITS_OF(TIMELINE_COLUMNS) "'>", note,
                     "</td>");
    }
    text_put(text, "</tr></table>");
    text_free(&row.notes);
}

static void put_minutes(struct text *text, const struct minutes *minutes)
{
    CLEANUP(text_free) struct text highlights = { 0 };

    text_put(text, "<div id='minutes' class='wide'>");
    if (minutes->stored)
        timeline_highlights(&highlights, minutes);
    if (highlights.length) {
        text_put(text, "<pre>");
        for (char *rest = highlights.data + 1, *line; (line = next_line(&rest));)
            html_put(text, "", line, "\n");
        text_put(text, "</pre>");
    }
    if (minutes->seconds <= DAY + 1)
        put_rows(text, minutes);
    else
        text_put(text, "<p class='soft'>A span of a day or less lists its minutes.</p>");
    text_put(text, "</div>\n");
}

void timeline_html(struct text *text, const struct page *page)
{
    const struct minutes *minutes = page->minutes;
    CLEANUP(text_free) struct text title = { 0 }, summary = { 0 };
    bool is_chosen = page->since || page->until;
    double since;

    if (!minutes)
        return text_put(text, "<div id='timeline' data-refresh='5'><h2>History</h2><p>" NO_PAST
                              "</p></div>");

    /* Unless a span was chosen, a short record is not squeezed into the end of a day. */
    since = minutes->span.since;
    if (!is_chosen && minutes->count)
        since = fmax(since, fmin(minute_at(minutes, 0)->time, minutes->span.until - SHORTEST_PLOT));
    if (since > minutes->span.since + SHORTEST_PLOT)
        text_printf(&title, "The last %s", show_age(minutes->span.until - since).text);
    else
        timeline_title(&title, minutes);
    timeline_summary(&summary, minutes, page->tracer);
    text_printf(text, "<div id='timeline' data-refresh='%d'>",
                minutes->seconds > DAY + 1 ? 600
                : minutes->stored          ? 60
                                           : 0);
    html_put(text, "<h2>", title.data, " <small>times in UTC</small></h2>");
    put_spans(text, page);
    html_put(text, "<p>", summary.data, "</p><div class='tiles'>");
    plot_minutes(text, minutes, since);
    text_put(text, "</div>");
    if (is_chosen && minutes->count)
        put_minutes(text, minutes);
    text_put(text, "</div>");
}
