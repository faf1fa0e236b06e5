#include "daemon/render/report_json.h"

#include "lib/json.h"

static void add_known(cJSON *object, const char *key, const char *string)
{
    if (string)
        json_string(object, key, string);
}

/* "remedy" is for people, and "steps" is the same in pieces. */
static void add_remedy(cJSON *object, const struct finding *finding)
{
    CLEANUP(text_free) struct text remedy = { 0 };
    cJSON *steps = check_alloc(cJSON_CreateArray());

    for (size_t i = 0; i < finding->step_count; i++) {
        const struct step *step = &finding->step[i];
        cJSON *item = json_append(steps);

        json_string(item, "action", step->action);
        add_known(item, "command", step->command);
        add_known(item, "undo", step->undo);
        text_printf(&remedy, "%s%s", i ? "\n" : "", step->action);
        if (step->command)
            text_printf(&remedy, "\n%s", step->command);
        if (step->undo)
            text_printf(&remedy, "\n# undo: %s", step->undo);
    }
    check_alloc(cJSON_AddStringToObject(object, "remedy", text_string(&remedy)));
    cJSON_AddItemToObject(object, "steps", steps);
}

void json_finding(cJSON *object, const char *id, enum severity severity,
                  const struct subject *subject)
{
    cJSON *about;

    json_string(object, "id", id);
    json_string(object, "severity", severity_names[severity]);
    about = check_alloc(cJSON_AddObjectToObject(object, "subject"));
    json_string(about, "kind", subject_kind_names[subject->kind]);
    json_string(about, "name", subject->name);
}

static void add_finding(cJSON *object, const struct finding *finding)
{
    cJSON *evidence;

    json_finding(object, finding->id, finding->severity, &finding->subject);
    json_string(object, "summary", finding->summary);
    json_time(object, "since", finding->since);
    evidence = check_alloc(cJSON_AddObjectToObject(object, "evidence"));
    add_known(evidence, "comm", finding->process);
    add_known(evidence, "cgroup", finding->cgroup);
    for (size_t i = 0; i < finding->evidence.count; i++)
        json_real(evidence, finding->evidence.figure[i].name, finding->evidence.figure[i].value);
    add_remedy(object, finding);
}

cJSON *report_json(const struct report *report)
{
    cJSON *document = json_document(), *window, *findings, *unknown;

    json_string(document, "verdict", health_names[report->verdict]);
    json_string(document, "summary", report->headline);
    window = check_alloc(cJSON_AddObjectToObject(document, "window"));
    check_alloc(cJSON_AddBoolToObject(window, "since_boot", report->since_boot));
    json_real(window, "seconds", round(report->seconds * 1000) / 1000);
    if (!report->since_boot)
        json_real(window, "own_round_seconds", round(report->round_seconds * 1000) / 1000);
    json_time(window, "end", report->time);
    findings = check_alloc(cJSON_AddArrayToObject(document, "findings"));
    for (size_t i = 0; i < report->finding_count; i++)
        add_finding(json_append(findings), &report->finding[i]);
    if (report->omitted)
        json_count(document, "more_findings", report->omitted);
    unknown = check_alloc(cJSON_AddArrayToObject(document, "unknown"));
    for (const struct rule_outcome *rule = report->rule; rule < report->rule + RULE_COUNT; rule++) {
        if (rule->reason) {
            cJSON *item = json_append(unknown);

            json_string(item, "id", rule->id);
            json_string(item, "reason", rule->reason);
        }
    }
    return document;
}
