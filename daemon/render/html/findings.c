/* The findings on the status page, with their remedies. */
#include "daemon/render/html.h"
#include "daemon/render/page.h"
#include "daemon/render/status.h"

static void put_steps(struct text *text, const struct finding *finding)
{
    const struct step *end;
    bool has_command = false;

    if (!finding->steps.count)
        return;
    end = finding->steps.step + finding->steps.count;
    for (const struct step *step = finding->steps.step; step < end; step++)
        has_command |= step->command || step->undo;
    text_printf(text, "<p class='soft' data-key='how'>%s%s</p>",
                finding->steps.count > 1 && finding->state == FINDING_ACTIVE
                    ? "Take these in order, and see what each does before you go on. "
                    : "",
                has_command ? "Run the commands as root." : "");
    steps_html(text, &finding->steps);
}

static void put_runbook_link(struct text *text, const char *id)
{
    text_printf(text, " <a href='runbook#%s'>What this means</a>", id);
}

static void put_finding(struct text *text, const struct finding *finding, bool is_first_of_rule)
{
    const char *severity = severity_names[finding->severity];
    CLEANUP(text_free) struct text standing = { 0 }, evidence = { 0 };

    text_printf(text, "<article class='%s'",
                finding->muted || finding->state == FINDING_OVER ? "muted" : severity);
    if (is_first_of_rule)
        text_printf(text, " id='%s'", finding->id);
    text_printf(text, " data-key='%s", finding->id);
    html_put(text, " ", finding->subject.name, "'>");
    text_printf(text, "<h3><b>%s</b> %s", severity, finding->id);
    html_put(text, "", subject_phrase(&finding->subject).text, "");
    put_standing(&standing, finding);
    html_put(text, " <small>", text_string(&standing), "</small></h3>");
    html_put(text, "<p>", finding->summary, ".");
    if (finding->subject.kind != SUBJECT_CGROUP && finding->cgroup &&
        !strstr(finding->summary, cgroup_title(finding->cgroup).text))
        html_put(text, " Cgroup: ", cgroup_title(finding->cgroup).text, "");
    put_runbook_link(text, finding->id);
    text_put(text, "</p>");
    put_evidence(&evidence, finding);
    if (evidence.length)
        html_put_prose(text, "<p class='soft'>Evidence: ", evidence.data, "</p>");
    put_steps(text, finding);
    text_put(text, "</article>");
}

static void put_applied(struct text *text, const struct applied_remedy *applied)
{
    html_put(text, "<article class='info' data-key='", applied->file, "'>");
    text_printf(text, "<h3><b>applied</b> for %s</h3>", applied->id);
    html_put(text, "<p>", applied->file, " was ");
    html_put(text, "", applied->first, ", and is now ");
    html_put(text, "", applied->now.text, ".");
    put_runbook_link(text, applied->id);
    text_put(text, "</p>");
    undo_html(text, applied->undo);
    text_put(text, "</article>");
}

void findings_html(struct text *text, const struct report *report)
{
    for (size_t i = 0; i < report->finding_count; i++) {
        size_t first = 0;

        while (!streq(report->finding[first].id, report->finding[i].id))
            first++;
        put_finding(text, &report->finding[i], first == i);
    }
    for (size_t i = 0; i < report->applied_count; i++)
        if (!is_among_steps(report, report->applied[i].undo))
            put_applied(text, &report->applied[i]);
}
