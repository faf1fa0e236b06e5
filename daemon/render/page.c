#include "config.h"

#include "daemon/render/page.h"

#include <gnutls/crypto.h>

#include "daemon/render/services.h"
#include "daemon/render/status.h"
#include "daemon/render/svg.h"
#include "daemon/render/timeline.h"

static const char page_style[] =
    ":root{color-scheme:light dark;--warn:#9a6700;--shade:#f4f6f8}"
    "@media(prefers-color-scheme:dark){:root{--warn:#e3b341;--shade:#1c222b}}"
    "body{margin:0 auto;max-width:83rem;padding:1rem;background:var(--paper);color:var(--ink);"
    "font:15px/1.45 system-ui,sans-serif;overflow-wrap:anywhere}"
    "h1{font-size:1.5rem;margin:0}h2{font-size:1.1rem;margin:1.4rem 0 .4rem}"
    "h3{font-size:1rem;margin:0}p,ol{margin:.3rem 0}ol{padding-left:1.4rem}a{color:inherit}"
    ".soft,dt,th,small,nav{color:var(--soft)}small{font-size:.9rem;font-weight:400}"
    ".healthy{--mood:var(--good)}.warning{--mood:var(--warn)}.critical{--mood:var(--bad)}"
    ".info,.unknown{--mood:var(--soft)}h1 b,h3 b{color:var(--mood)}"
    "article{border-left:4px solid var(--mood);padding:.1rem .8rem;margin:1rem 0}"
    "pre{background:var(--shade);padding:.4rem .6rem;margin:.3rem 0;white-space:pre-wrap;"
    "font-size:.85rem}"
    ".tiles{display:grid;gap:0 1.5rem;grid-template-columns:repeat(auto-fill,"
    "minmax(min(22rem,100%),1fr))}.tiles>svg{width:100%;height:auto;margin-top:.6rem}"
    ".columns{columns:22rem;gap:1.5rem}section{break-inside:avoid;display:flow-root}"
    "dl{display:grid;grid-template-columns:5.6rem 1fr;gap:.1rem .5rem;margin:0}dd{margin:0}"
    "table{border-collapse:collapse;width:100%;max-width:52rem;font-size:.9rem;"
    "font-variant-numeric:tabular-nums}th,td{text-align:right;padding:.15rem;font-weight:400;"
    "overflow-wrap:normal}td{border-top:1px solid var(--rule)}tr>:first-child{text-align:left}"
    "td.name{overflow-wrap:anywhere}td[colspan]{border:0;padding-left:1rem;color:var(--soft);"
    "overflow-wrap:anywhere}"
    "@media(max-width:30rem){table{font-size:.7rem}}nav{margin-top:1.4rem}";

const char *page_policy(void)
{
    static char policy[256];
    CLEANUP(text_free) struct text style = { 0 };
    unsigned char hash[32] = { 0 };
    gnutls_datum_t encoded = { 0 };

    text_printf(&style, "%s%s", svg_style, page_style);
    gnutls_hash_fast(GNUTLS_DIG_SHA256, style.data, style.length, hash);
    gnutls_base64_encode2(&(gnutls_datum_t){ hash, sizeof hash }, &encoded);
    FORMAT(policy,
           "default-src 'none'; style-src 'sha256-%.*s'; img-src data:; base-uri 'none'; "
           "form-action 'none'; frame-ancestors 'none'",
           (int)encoded.size, (const char *)check_alloc(encoded.data));
    gnutls_free(encoded.data);
    return policy;
}

/* Only `content` may be someone else's text. */
static void put(struct text *text, const char *open, const char *content, const char *close)
{
    text_put(text, open);
    text_markup(text, content);
    text_put(text, close);
}

static void put_head(struct text *text, const struct page *page)
{
    const struct host *host = &page->facts->host;
    const char *verdict = health_names[page->report->verdict];

    text_printf(text,
                "<!doctype html>\n<html lang='en'><head><meta charset='utf-8'>"
                "<meta name='viewport' content='width=device-width,initial-scale=1'>"
                "<link rel='icon' href='data:,'><title>thpmon: %s</title><style>%s%s</style>"
                "</head><body>\n<h1 class='%s'>Huge pages: <b>%s</b> ",
                verdict, svg_style, page_style, verdict, verdict);
    put(text, "<small>", page->report->headline, "</small></h1><p class='soft'>");
    if (*host->kernel)
        put(text, "Linux ", host->kernel, " &middot; ");
    if (*host->cpu_model)
        put(text, "", host->cpu_model, " &middot; ");
    if (isfinite(page->report->time))
        text_printf(text, "%.19sZ &middot; ", show_time(page->report->time).text);
    text_put(text, "thpmon " PACKAGE_VERSION "</p>\n");
}

static void put_finding(struct text *text, const struct finding *finding, bool is_first_of_rule)
{
    const char *severity = severity_names[finding->severity];
    CLEANUP(text_free) struct text evidence = { 0 };

    text_printf(text, "<article class='%s'", severity);
    if (is_first_of_rule)
        text_printf(text, " id='%s'", finding->id);
    text_printf(text, "><h3><b>%s</b> %s", severity, finding->id);
    put(text, subject_prefixes[finding->subject.kind], finding->subject.name, "");
    if (isfinite(finding->since))
        text_printf(text, " <small>since %.19sZ</small>", show_time(finding->since).text);
    put(text, "</h3><p>", finding->summary, ".");
    if (finding->subject.kind != SUBJECT_CGROUP && finding->cgroup &&
        !strstr(finding->summary, finding->cgroup))
        put(text, " Cgroup: ", finding->cgroup, "");
    put_evidence(&evidence, finding);
    put(text, "</p><p class='soft'>Evidence: ", text_string(&evidence), "</p><ol>");
    for (const struct step *step = finding->step; step < finding->step + finding->step_count;
         step++) {
        put(text, "<li>", step->action, "");
        if (step->command) {
            put(text, "<pre>", step->command, "");
            if (step->undo)
                put(text, "\n<span class='soft'># undo: ", step->undo, "</span>");
            text_put(text, "</pre>");
        }
        text_put(text, "</li>");
    }
    text_put(text, "</ol></article>\n");
}

static void put_status(struct text *text, const struct report *report)
{
    text_put(text, "<div class='columns'>");
    for (size_t i = 0; i < report->line_count; i++) {
        const struct status_line *line = &report->line[i];

        if (i == 0 || line[-1].section != line->section)
            text_printf(text, "<section><h2>%s%s</h2><dl>", section_titles[line->section],
                        line->section == SECTION_COST && report->since_boot ? " since boot" : "");
        put(text, "<dt>", line->label, "</dt>");
        put(text, "<dd>", line->text, "</dd>");
        if (i + 1 == report->line_count || line[1].section != line->section)
            text_put(text, "</dl></section>\n");
    }
    text_put(text, "</div>");
}

static void put_services(struct text *text, const struct service_scan *scan)
{
    CLEANUP(text_free) struct text notes = { 0 };

    if (!scan->count)
        return;
    text_put(text,
             "<h2 id='services'>Services <small><a href='api/v1/services'>steps</a></small></h2>"
             "<table><tr><th>service</th><th>memory</th><th>huge</th><th>waste</th>"
             "<th>the rest</th><th>change</th></tr>\n");
    for (size_t i = 0; i < scan->count; i++) {
        struct service_row row = service_row(&scan->service[i], &scan->modes);

        put(text, "<tr><td class='name'>", scan->service[i].name, "</td>");
        for (size_t j = 0; j < LENGTH(row.cell); j++)
            put(text, "<td>", row.cell[j].text, "</td>");
        text_put(text, "</tr>\n");
    }
    put(text, "</table><p class='soft'>As read at ", show_time(scan->time).text, "</p>");
    services_notes(&notes, scan);
    for (char *rest = notes.data, *note; notes.length && (note = next_line(&rest));)
        put(text, "<p class='soft'>", note, "</p>");
}

static void put_minutes(struct text *text, const struct page *page)
{
    CLEANUP(text_free) struct text summary = { 0 };
    struct timeline_row row = { 0 };

    timeline_summary(&summary, &page->listed, page->tracer);
    put(text, "<h2>The last ", show_seconds(page->listed.seconds).text, "</h2>");
    put(text, "<p>", summary.data, "</p><table><tr>");
    for (size_t i = 0; i < TIMELINE_COLUMNS; i++)
        put(text, "<th>", timeline_titles[i], "</th>");
    for (size_t next = 0; timeline_next_row(&page->listed, &next, &row);) {
        text_put(text, "</tr>\n<tr>");
        for (size_t i = 0; i < TIMELINE_COLUMNS; i++)
            put(text, "<td>", row.cell[i].text, "</td>");
        for (char *rest = row.notes.data, *note; row.notes.length && (note = next_line(&rest));)
            put(text, "</tr><tr><td colspan='" DIGITS_OF(TIMELINE_COLUMNS) "'>", note, "</td>");
    }
    text_put(text, "</tr></table>\n");
    text_free(&row.notes);
}

/* Links are relative, so that they work behind a proxy. */
void page_html(struct text *text, const struct page *page)
{
    put_head(text, page);
    for (size_t i = 0; i < page->report->finding_count; i++) {
        const struct finding *findings = page->report->finding;
        size_t first = 0;

        while (!streq(findings[first].id, findings[i].id))
            first++;
        put_finding(text, &findings[i], first == i);
    }
    put_status(text, page->report);
    put_services(text, &page->facts->services);
    if (page->listed.seconds > 0)
        put_minutes(text, page);
    text_put(text, "<h2>Now</h2><div class='tiles'>");
    plot_present(text, page);
    text_put(text, "</div><h2>The last 24 hours <small>by the minute, UTC</small></h2>"
                   "<div class='tiles'>");
    plot_day(text, &page->day);
    text_put(text,
             "</div><nav>List the last <a href='?since=30m'>30 minutes</a>, "
             "<a href='?since=3h'>3 hours</a> or <a href='?since=24h'>24 hours</a> &middot; "
             "<a href='metrics'>Metrics</a> &middot; JSON: <a href='api/v1/report'>report</a>, "
             "<a href='api/v1/benchmarks'>benchmarks</a>, <a href='api/v1/stalls'>stalls</a>, "
             "<a href='api/v1/history'>history</a></nav></body></html>\n");
}
