#include "config.h"

#include "daemon/render/page.h"

#include "daemon/render/html.h"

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
                "%s",
                page->tracer ? "<a href='api/v1/stalls'>stalls</a> " : "");
    text_put(text, "</nav>");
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
        (line->section == SECTION_COST ? html_put_prose : html_put)(text, "<dd>", line->text,
                                                                    "</dd></div>");
    }
    text_put(text, is_open ? "</dl></section>\n" : "");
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
    services_html(text, page->services);
    text_put(text, "</div>");
    timeline_html(text, page);
    text_put(text, "<div id='plots'><h2>Now</h2><div class='tiles'>");
    plot_present(text, page);
    text_put(text, "</div></div>");
    html_end(text, true);
}
