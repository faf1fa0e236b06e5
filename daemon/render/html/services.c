/* The table of services on the status page, and the page of one service. */
#include "daemon/render/services.h"

#include "daemon/advice/service_reasons.h"
#include "daemon/render/html.h"
#include "daemon/render/page.h"
#include "daemon/render/timeline.h"

static void put_row(struct text *text, const struct advised_scan *advised, size_t index)
{
    const struct service *service = &advised->scan->service[index];
    const struct service_row row = service_row(service, &advised->advice[index]);
    const struct service_label label = service_label(advised->scan, index);

    html_put(text, "<tr data-key='", label.text, "'><td><a href='services/");
    text_url_part(text, label.text);
    html_put(text, "'>", label.text, "</a></td>");
    for (size_t i = 0; i < LENGTH(row.cell); i++)
        html_put(text, "<td>", row.cell[i].text, "</td>");
    text_put(text, "</tr>\n");
}

void services_html(struct text *text, const struct advised_scan *advised)
{
    const struct service_scan *scan = advised->scan;
    CLEANUP(text_free) struct text notes = { 0 };

    if (!scan->count)
        return;
    text_put(text, "<h2 id='services'>Services <small><a href='api/v1/services'>as JSON</a></small>"
                   "</h2><div class='wide'><table><tr><th>service</th><th>memory</th><th>huge</th>"
                   "<th>waste</th><th>why not huge</th><th>change</th></tr>\n");
    for (size_t i = 0; i < scan->count; i++)
        put_row(text, advised, i);
    html_put(text, "</table></div><p class='soft'>As read at ", show_date(scan->time).text,
             " UTC. A service's name leads to its sizes, its past and its steps.");
    if (scan->seen > scan->count)
        text_printf(text, " Another %zu smaller services are not shown.", scan->seen - scan->count);
    text_put(text, "</p>");
    services_notes(&notes, advised);
    for (char *rest = notes.data, *note; notes.length && (note = next_line(&rest));)
        html_put(text, "<p class='soft'>", note, "</p>");
}

static void put_facts(struct text *text, const struct service_scan *scan,
                      const struct service *service)
{
    CLEANUP(service_lines_free) struct service_lines lines = service_lines(scan, service);
    const struct service_reasons reasons = service_reasons(service, &scan->paging);

    text_put(text, "<dl>");
    for (size_t i = 0; i < lines.count; i++) {
        html_put(text, "<div><dt>", lines.line[i].label, "</dt>");
        html_put(text, "<dd>", text_string(&lines.line[i].text), "</dd></div>");
    }
    text_put(text, reasons.count ? "</dl><h2>" REASONS_TITLE "</h2><dl>" : "");
    for (size_t i = 0; i < reasons.count; i++) {
        html_put(text, "<div><dt>", show_bytes(reasons.reason[i].bytes).text, "</dt>");
        html_put(text, "<dd>", reason_title(reasons.reason[i].id), ": ");
        html_put(text, "", reasons.reason[i].summary, "</dd></div>");
    }
    text_put(text, "</dl>");
}

static void put_steps(struct text *text, const char *title, const struct steps *steps)
{
    if (!steps->count)
        return;
    html_put(text, "<h2>", title, "</h2><p class='soft'>Run the commands as root.</p>");
    steps_html(text, steps);
}

void service_page_html(struct text *text, const char *path, const struct advised_scan *advised,
                       size_t index, const struct minutes *minutes)
{
    const struct service *service = &advised->scan->service[index];
    const struct service_advice *advice = &advised->advice[index];
    const struct service_label label = service_label(advised->scan, index);

    html_begin(text, label.text);
    html_way_back(text, path);
    html_put(text, "<main class='prose'><h1>", label.text, "</h1>");
    html_put(text, "<p class='soft'>As read at ", show_date(advised->scan->time).text, " UTC.</p>");
    if (*advice->change.reason)
        html_put(text, "<p class='notice'>", advice->change.reason, "</p>");
    put_facts(text, advised->scan, service);
    put_steps(text, service_steps_title(advice), &advice->steps);
    put_steps(text, SETTLE_TITLE, &advice->to_settle);
    put_steps(text, OPT_OUT_TITLE, &advice->to_opt_out);
    text_put(text, "<h2>Its last day <small>times in UTC</small></h2><div class='tiles'>");
    plot_service(text, minutes, service->name);
    text_put(text, "</div></main>");
    html_end(text, false);
}
