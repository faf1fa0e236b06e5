/* The page of a plan: for someone who approves it, and has not used thpmon. */
#include "daemon/render/plan.h"

#include "daemon/render/html.h"

static size_t count_decided(const cJSON *document, const char *decision)
{
    const cJSON *service;
    size_t count = 0;

    cJSON_ArrayForEach (service, json_get(document, "services"))
        count += streq(json_get_string(service, "decision"), decision);
    return count;
}

static void put_summary(struct text *text, const cJSON *document)
{
    const size_t huge = count_decided(document, "huge"), base = count_decided(document, "base");
    const cJSON *service;
    double change = 0;

    cJSON_ArrayForEach (service, json_get(document, "services"))
        change += json_get_real(service, "memory_change_bytes");
    text_put(text,
             "<p>Huge pages let the processor find a program's memory faster. They speed some "
             "programs up, and make others use more memory.</p><p>");
    if (!huge && !base)
        return text_put(text, "This plan changes nothing.</p>");
    text_printf(
        text,
        "This plan gives huge pages to <b>%zu</b> service%s, and takes them from <b>%zu</b>. "
        "Each of those needs one restart. ",
        huge, huge == 1 ? "" : "s", base);
    if (!isnan(change))
        text_printf(text, "Together they will use about <b>%s %s</b> memory. ",
                    show_bytes(fabs(change)).text, change < 0 ? "less" : "more");
    text_put(text,
             "The script <code>undo.sh</code> takes back what <code>apply.sh</code> did.</p>");
}

static void put_services(struct text *text, const cJSON *document)
{
    const cJSON *service;

    text_put(text,
             "<h2>Services</h2><div class='wide'><table><tr><th>service</th><th>decision</th>"
             "<th>memory</th><th>huge now</th><th>measured gain</th><th>memory change</th></tr>");
    cJSON_ArrayForEach (service, json_get(document, "services")) {
        const struct plan_row row = plan_row(service);

        html_put(text, "<tr><td><b>", json_get_string(service, "name"), "</b></td>");
        for (size_t i = 0; i < LENGTH(row.cell); i++)
            html_put(text, "<td>", row.cell[i], "</td>");
        html_put(text, "</tr><tr><td colspan='6'>", json_get_string(service, "reason"),
                 "</td></tr>\n");
    }
    text_put(text,
             "</table></div><p class='soft'>The decision <i>huge</i> gives a service huge pages, "
             "and <i>base</i> takes them away. The others leave it as it is. A gain of 1.10x is "
             "10% faster; the brackets hold the range that the measurement allows.</p>");
}

static void put_host_changes(struct text *text, const cJSON *document)
{
    const cJSON *settings = json_get(document, "settings"), *pools = json_get(document, "pools"),
                *item;

    if (!cJSON_GetArraySize(settings) && !cJSON_GetArraySize(pools))
        return;
    text_put(text, "<h2>Changes for the whole host</h2><ul>");
    cJSON_ArrayForEach (item, settings) {
        html_put(text, "<li><code>", json_get_string(item, "path"), "</code> goes from ");
        html_put(text, "", json_get_string(item, "from"), " to ");
        html_put(text, "<b>", json_get_string(item, "to"), "</b>.</li>");
    }
    cJSON_ArrayForEach (item, pools) {
        text_printf(text, "<li>The %s goes ", plan_pool_title(item).text);
        plan_pool_change(text, item);
        text_put(text, ". That memory is set aside for the services that ask for it.</li>");
    }
    text_put(text, "</ul>");
    if (!cJSON_GetArraySize(json_get(document, "affected")))
        return;
    text_put(text, "<h2>Other services that those changes reach</h2><ul>");
    cJSON_ArrayForEach (item, json_get(document, "affected")) {
        html_put(text, "<li><b>", json_get_string(item, "name"), "</b>: ");
        html_put(text, "", json_get_string(item, "summary"), "</li>");
    }
    text_put(text, "</ul>");
}

static void put_steps(struct text *text, const cJSON *steps)
{
    const cJSON *step;

    if (!cJSON_GetArraySize(steps))
        return;
    text_put(text,
             "<h2>Steps</h2><p class='soft'>The script <code>apply.sh</code> takes the steps for "
             "the host "
             "and for systemd's services, and makes them last across a boot. It lists any other "
             "step for you to take by hand.</p><ol>");
    cJSON_ArrayForEach (step, steps) {
        html_put(text, "<li>", json_get_string(step, "action"), "");
        if (json_get(step, "command"))
            html_put(text, "<pre><code>", json_get_string(step, "command"), "</code></pre>");
        text_put(text, "</li>\n");
    }
    text_put(text, "</ol>");
}

void plan_html(struct text *text, const cJSON *document)
{
    CLEANUP(text_free) struct text title = { 0 };

    text_printf(&title, "Huge pages on %s: a plan", json_get_string(document, "host"));
    html_begin(text, title.data);
    html_put(text, "<main class='prose'><h1>", title.data, "</h1>");
    text_printf(text, "<p class='soft'>Made by thpmon on %.10s.</p>",
                json_get_string(document, "time"));
    put_summary(text, document);
    put_services(text, document);
    put_host_changes(text, document);
    put_steps(text, json_get(document, "steps"));
    text_put(text, "</main>");
    html_end(text, false);
}
