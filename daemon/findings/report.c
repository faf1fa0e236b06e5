#include "daemon/findings/report.h"

#include "daemon/findings/rule.h"

const char *const severity_names[] = { "none", "info", "warning", "critical" };
const char *const health_names[] = { "healthy", "warning", "critical", "unknown" };
const char *const section_titles[] = {
    "Policy", "Huge page use", "Measured gain", "Cost", "Who pays", "Not observed",
};

static char *copy(const char *string)
{
    return string ? check_alloc(strdup(string)) : NULL;
}

struct finding finding_copy(const struct finding *finding)
{
    struct finding twin = *finding;

    twin.reason = copy(finding->reason);
    twin.summary = copy(finding->summary);
    twin.process = copy(finding->process);
    twin.cgroup = copy(finding->cgroup);
    for (struct step *step = twin.step; step < twin.step + twin.step_count; step++)
        *step = (struct step){ copy(step->action), copy(step->command), copy(step->undo) };
    return twin;
}

void steps_free(struct finding *finding)
{
    for (size_t i = 0; i < finding->step_count; i++) {
        free(finding->step[i].action);
        free(finding->step[i].command);
        free(finding->step[i].undo);
    }
    finding->step_count = 0;
}

void finding_free(struct finding *finding)
{
    steps_free(finding);
    free(finding->reason);
    free(finding->summary);
    free(finding->process);
    free(finding->cgroup);
    *finding = (struct finding){ 0 };
}

void report_free(struct report *report)
{
    for (size_t i = 0; i < RULE_COUNT; i++)
        finding_free(&report->finding[i]);
    for (size_t i = 0; i < report->line_count; i++) {
        free(report->line[i].label);
        free(report->line[i].text);
    }
    free(report->line);
    *report = (struct report){ 0 };
}

struct phrase show_evidence(const struct finding *finding, size_t index)
{
    static const struct {
        const char *ending, *unit;
        struct word (*show)(double value);
    } units[] = {
        { "_bytes", "", show_bytes },   { "_seconds", "", show_seconds },
        { "_ratio", "", show_percent }, { "_per_second", "/s", show_number },
        { "", "", show_number },
    };
    const char *name = finding->evidence.figure[index].name;
    size_t unit = 0, length = strlen(name);
    struct phrase phrase;

    while (strlen(units[unit].ending) > length ||
           !streq(name + length - strlen(units[unit].ending), units[unit].ending))
        unit++;
    FORMAT(phrase.text, "%.*s %s%s", (int)(length - strlen(units[unit].ending)), name,
           units[unit].show(finding->evidence.figure[index].value).text, units[unit].unit);
    for (char *at = phrase.text; (at = strchr(at, '_'));)
        *at = ' ';
    return phrase;
}
