#include "config.h"

#include "daemon/render/page.h"

#include "daemon/render/html.h"
#include "daemon/render/services.h"
#include "daemon/render/timeline.h"

static void put_head(struct text *text, const struct page *page)
{
    CLEANUP(text_free) struct text name = { 0 }, title = { 0 };
    const char *verdict = health_names[page->report->verdict];

    text_printf(&name, "%s%s", page->replayed ? "Replay of " : "",
                page->host ?: page->replayed ?: "this host");
    text_printf(&title, "%s: %s - thpmon", name.data, verdict);
    html_begin(text, title.data);
    text_printf(text, "<header><div id='verdict'><h1 class='%s'>", verdict);
    html_put(text, "", name.data, ": ");
    text_printf(text, "<b>%s</b> ", verdict);
    html_put(text, "<small>", page->report->headline,
             "</small></h1></div><p id='contact' role='status'></p></header>\n");
}

static void put_about(struct text *text, const struct page *page)
{
    const struct host *host = &page->facts->host;

    text_put(text, "<p class='soft'>");
    if (*host->kernel)
        html_put(text, "Linux ", host->kernel, " &middot; ");
    if (*host->cpu_model)
        html_put(text, "", host->cpu_model, " &middot; ");
    if (isfinite(page->report->time))
        text_printf(text, "%.19sZ &middot; ", show_time(page->report->time).text);
    text_printf(text,
                "thpmon " PACKAGE_VERSION "</p><nav><a href='#timeline'>History</a> "
                "<a href='runbook'>Runbook</a> <a href='metrics'>Metrics</a> JSON: "
                "<a href='api/v1/report'>report</a> <a href='api/v1/benchmarks'>benchmarks</a> "
                "%s<a href='api/v1/history'>history</a></nav>",
                page->tracer ? "<a href='api/v1/stalls'>stalls</a> " : "");
    if (page->replayed)
        html_put(text, "<p class='notice' id='replay'>This is a replay of the files in ",
                 page->replayed, ", and not the host that serves it.</p>");
    if (page->storage_trouble && *page->storage_trouble)
        html_put(text, "<p class='notice warning' id='storage'>History is not being stored: ",
                 page->storage_trouble, ".</p>");
}

static void put_section(struct text *text, const struct report *report, enum section section)
{
    bool is_open = false;

    for (size_t i = 0; i < report->line_count; i++) {
        const struct status_line *line = &report->line[i];

        if (line->section != section)
            continue;
        if (!is_open)
            text_printf(text, "<section %s='%s'><h2>%s%s</h2><dl>",
                        section == SECTION_POLICY ? "id" : "data-key",
                        section == SECTION_POLICY ? "policy" : section_titles[section],
                        section_titles[section],
                        section == SECTION_COST && report->since_boot ? " since boot" : "");
        is_open = true;
        html_put(text, "<div><dt>", line->label, "</dt>");
        html_put_prose(text, "<dd>", line->text, "</dd></div>");
    }
    text_put(text, is_open ? "</dl></section>\n" : "");
}

static void put_services(struct text *text, const struct advised_scan *advised)
{
    const struct service_scan *scan = advised->scan;
    CLEANUP(text_free) struct text notes = { 0 };

    if (!scan->count)
        return;
    text_put(
        text,
        "<h2 id='services'>Services <small><a href='api/v1/services'>steps</a></small></h2>"
        "<div class='wide'><table><tr><th>service</th><th>memory</th><th>huge</th><th>waste</th>"
        "<th>why not huge</th><th>change</th></tr>\n");
    for (size_t i = 0; i < scan->count; i++) {
        struct service_row row = service_row(&scan->service[i], &advised->advice[i]);

        html_put(text, "<tr data-key='", scan->service[i].name, "'>");
        html_put(text, "<td>", scan->service[i].name, "</td>");
        for (size_t j = 0; j < LENGTH(row.cell); j++)
            html_put(text, "<td>", row.cell[j].text, "</td>");
        text_put(text, "</tr>\n");
    }
    html_put(text, "</table></div><p class='soft'>As read at ", show_date(scan->time).text,
             " UTC.</p>");
    services_notes(&notes, advised);
    for (char *rest = notes.data, *note; notes.length && (note = next_line(&rest));)
        html_put(text, "<p class='soft'>", note, "</p>");
}

/* page.js follows the elements that have these ids. */
void page_html(struct text *text, const struct page *page)
{
    const struct report *report = page->report;
    bool has_articles = report->finding_count || report->applied_count;

    put_head(text, page);
    text_put(text, "<div id='present'>");
    put_about(text, page);
    put_section(text, report, SECTION_POLICY);
    text_printf(text, "<div data-key='both' class='%s'><div>", has_articles ? "split" : "");
    findings_html(text, report);
    text_printf(text, "</div><div class='%s'>", has_articles ? "" : "columns");
    for (enum section section = SECTION_USE; section < SECTION_COUNT; section++)
        put_section(text, report, section);
    text_put(text, "</div></div>");
    put_services(text, page->services);
    text_put(text, "</div>");
    timeline_html(text, page);
    text_put(text, "<div id='plots'><h2>Now</h2><div class='tiles'>");
    plot_present(text, page);
    text_put(text, "</div></div>");
    html_end(text, true);
}
