#include "daemon/render/report_json.h"

#include "daemon/render/steps.h"

/* "remedy" is for people, and "steps" is the same in pieces. */
static void add_remedy(cJSON *object, const struct finding *finding)
{
    CLEANUP(text_free) struct text remedy = { 0 };

    for (size_t i = 0; i < finding->steps.count; i++) {
        const struct step *step = &finding->steps.step[i];

        text_printf(&remedy, "%s%s", i ? "\n" : "", step->action);
        if (step->command)
            text_printf(&remedy, "\n%s", step->command);
        if (step->undo)
            text_printf(&remedy, "\n# undo: %s", step->undo);
    }
    check_alloc(cJSON_AddStringToObject(object, "remedy", text_string(&remedy)));
    steps_json(object, "steps", &finding->steps);
}

static void add_finding(cJSON *object, const struct finding *finding)
{
    cJSON *evidence;

    json_finding(object, finding->id, finding->severity, &finding->subject);
    json_string(object, "summary", finding->summary);
    json_string(object, "state", finding_state_names[finding->state]);
    check_alloc(cJSON_AddBoolToObject(object, "muted", finding->muted));
    json_time(object, "since", finding->since);
    json_time(object, "severity_since", finding->severity_since);
    if (finding->state != FINDING_ACTIVE)
        json_time(object, "last_seen", finding->last_seen);
    evidence = json_object(object, "evidence");
    json_string(evidence, "comm", finding->process);
    json_string(evidence, "cgroup", finding->cgroup);
    json_pod_names(evidence, finding->cgroup);
    json_string(evidence, "holder_cgroup", finding->holder);
    for (size_t i = 0; i < finding->evidence.count; i++)
        json_real(evidence, finding->evidence.figure[i].name, finding->evidence.figure[i].value);
    add_remedy(object, finding);
}

static void add_applied(cJSON *array, const struct report *report)
{
    for (size_t i = 0; i < report->applied_count; i++) {
        const struct applied_remedy *applied = &report->applied[i];
        cJSON *item = json_append(array);

        json_string(item, "id", applied->id);
        json_string(item, "file", applied->file);
        json_string(item, "first", applied->first);
        json_string(item, "now", applied->now.text);
        json_string(item, "undo", applied->undo);
    }
}

static void add_coverage(cJSON *object, const struct coverage *coverage)
{
    cJSON *lost, *impossible;

    json_count(object, "rules", RULE_COUNT);
    json_count(object, "rules_judged", coverage->rules_judged);
    if (coverage->has_cgroups)
        json_count(object, "cgroups_skipped", coverage->cgroups_skipped);
    if (coverage->only_own_container)
        check_alloc(cJSON_AddTrueToObject(object, "only_own_container"));
    lost = json_array(object, "lost");
    for (size_t i = 0; i < coverage->lost_count; i++) {
        cJSON *item = json_append(lost);

        json_string(item, "source", coverage->lost[i].name);
        json_string(item, "reason", coverage->lost[i].cause);
    }
    impossible = json_array(object, "impossible");
    for (size_t i = 0; i < coverage->impossible_count; i++)
        cJSON_AddItemToArray(impossible, check_alloc(cJSON_CreateString(coverage->impossible[i])));
}

cJSON *report_json(const struct report *report)
{
    cJSON *document = json_document(), *window, *findings, *unknown;

    json_string(document, "verdict", health_names[report->verdict]);
    json_string(document, "summary", report->headline);
    window = json_object(document, "window");
    check_alloc(cJSON_AddBoolToObject(window, "since_boot", report->since_boot));
    json_real(window, "seconds", round(report->seconds * 1000) / 1000);
    if (!report->since_boot)
        json_real(window, "own_round_seconds", round(report->round_seconds * 1000) / 1000);
    json_time(window, "end", report->time);
    findings = json_array(document, "findings");
    for (size_t i = 0; i < report->finding_count; i++)
        add_finding(json_append(findings), &report->finding[i]);
    if (report->omitted)
        json_count(document, "more_findings", report->omitted);
    add_applied(json_array(document, "applied"), report);
    add_coverage(json_object(document, "coverage"), &report->coverage);
    unknown = json_array(document, "unknown");
    for (const struct rule_outcome *rule = report->rule; rule < report->rule + RULE_COUNT; rule++) {
        if (rule->reason) {
            cJSON *item = json_append(unknown);

            json_string(item, "id", rule->id);
            json_string(item, "reason", rule->reason);
        }
    }
    return document;
}
