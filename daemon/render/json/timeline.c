#include "daemon/render/timeline.h"
#include "daemon/history/record.h"

/* A line for each, since a tree of two weeks would take 100 MB. Findings seldom change, so their
 * text is used again. */
static void add_minutes(cJSON *document, const struct minutes *minutes)
{
    CLEANUP(text_free) struct text lines = { 0 }, findings = { 0 };

    text_put(&lines, "[\n");
    for (size_t i = 0; i < minutes->count; i++) {
        const struct minute *minute = minute_at(minutes, i);
        cJSON *object = record_json(minute, false);

        if (i == 0 || !minute_same_findings(minute, minute_at(minutes, i - 1))) {
            findings.length = 0;
            json_render(&findings, record_findings_json(minute), false);
            findings.data[--findings.length] = '\0';
        }
        check_alloc(cJSON_AddRawToObject(object, "findings", findings.data));
        json_render(&lines, object, false);
        lines.length--;
        text_put(&lines, i + 1 < minutes->count ? ",\n" : "\n");
    }
    text_put(&lines, "]");
    check_alloc(cJSON_AddRawToObject(document, "minutes", lines.data));
}

cJSON *timeline_json(const struct minutes *minutes)
{
    const struct stored_facts *stored = minutes->stored;
    cJSON *document = json_document(), *gaps;
    struct span gap;

    json_string(document, "storage_error", minutes->trouble);
    if (stored) {
        json_string(document, "host", stored->host);
        json_nonzero(document, "damaged_lines", stored->damaged_lines);
    }
    if (stored && stored->earlier_names.count)
        cJSON_AddItemToObject(
            document, "earlier_hosts",
            cJSON_CreateStringArray(stored->earlier_names.item, (int)stored->earlier_names.count));
    if (stored && stored->left_out.length) {
        CLEANUP(free_pointer) char *copy = check_alloc(strdup(stored->left_out.data));
        cJSON *list = json_array(document, "left_out");

        for (char *rest = copy, *line; (line = next_line(&rest));)
            cJSON_AddItemToArray(list, check_alloc(cJSON_CreateString(line)));
    }
    gaps = json_array(document, "gaps");
    for (size_t i = 0; i <= minutes->count; i++) {
        if (minutes_gap(minutes, i, &gap)) {
            cJSON *object = json_append(gaps);

            json_time(object, "from", gap.since);
            json_time(object, "to", gap.until);
        }
    }
    add_minutes(document, minutes);
    return document;
}
