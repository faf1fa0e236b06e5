#include "daemon/findings/report.h"

const char *const severity_names[] = { "none", "info", "warning", "critical" };
const char *const health_names[] = { "healthy", "warning", "critical", "unknown" };
const char *const finding_state_names[] = { "active", "over", "unknown" };
const char *const subject_kind_names[] = { "host", "node", "cgroup" };
const char *const section_titles[] = {
    "Policy", "Huge page use", "Measured gain", "Cost", "Who pays", "Not observed",
};

struct cgroup_title subject_phrase(const struct subject *subject)
{
    const struct cgroup_title title = cgroup_title(subject->name);
    struct cgroup_title phrase = { "" };

    if (subject->kind != SUBJECT_HOST)
        FORMAT(phrase.text, " for %s %.1000s",
               streq(title.text, subject->name) ? subject_kind_names[subject->kind] : "pod",
               title.text);
    return phrase;
}

bool same_subject(const struct subject *a, const struct subject *b)
{
    return a->kind == b->kind && streq(a->name, b->name);
}

void json_finding(cJSON *object, const char *id, enum severity severity,
                  const struct subject *subject)
{
    cJSON *about;

    json_string(object, "id", id);
    json_string(object, "severity", severity_names[severity]);
    about = json_object(object, "subject");
    json_string(about, "kind", subject_kind_names[subject->kind]);
    json_string(about, "name", subject->name);
    json_pod_names(about, subject->name);
}

void put_standing(struct text *text, const struct finding *finding)
{
    const size_t start = text->length;

    if (isfinite(finding->since))
        text_printf(text, "since %.19sZ", show_time(finding->since).text);
    if (finding->severity_since > finding->since)
        text_printf(text, ", %s since %.19sZ", severity_names[finding->severity],
                    show_time(finding->severity_since).text);
    if (finding->state != FINDING_ACTIVE && isfinite(finding->last_seen))
        text_printf(text, ", last seen %.19sZ", show_time(finding->last_seen).text);
    if (finding->muted)
        text_put(text, text->length > start ? ", muted" : "muted");
}

void finding_clear(struct finding *finding)
{
    steps_free(&finding->steps);
    free(finding->summary);
    free(finding->process);
    free(finding->cgroup);
    free(finding->holder);
    *finding = (struct finding){ finding->id, finding->subject, .held = finding->held };
}

void finding_free(struct finding *finding)
{
    finding_clear(finding);
    free(finding->subject.name);
    *finding = (struct finding){ 0 };
}

void report_free(struct report *report)
{
    for (size_t i = 0; i < report->finding_count; i++)
        steps_free(&report->finding[i].steps);
    free(report->finding);
    free(report->applied);
    for (size_t i = 0; i < report->line_count; i++) {
        free(report->line[i].label);
        free(report->line[i].text);
    }
    free(report->line);
    *report = (struct report){ 0 };
}
