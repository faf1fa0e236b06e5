#include "daemon/render/results.h"
#include "probes/measure/json.h"

cJSON *changed_settings_json(const struct saved *saved)
{
    cJSON *list = check_alloc(cJSON_CreateArray());
    const cJSON *setting;

    for (int which = 0; which < COMPARED_FILES; which++) {
        cJSON_ArrayForEach (setting, saved[which].settings) {
            const char *before = json_get_string(saved[BEFORE].settings, setting->string);
            const char *later = json_get_string(saved[AFTER].settings, setting->string);
            cJSON *difference;

            if (streq(before, later) || (which == AFTER && *before))
                continue;
            difference = json_append(list);
            json_string(difference, "key", setting->string);
            json_string(difference, "before", before);
            json_string(difference, "after", later);
        }
    }
    return list;
}

static void add_change(cJSON *object, const struct change *change)
{
    json_case(object, change->what);
    json_string(object, "unit", unit_names[change->what->unit]);
    for (int which = 0; which < COMPARED_FILES; which++) {
        if (change->of[which].runs) {
            cJSON *part = json_object(object, compared_file_names[which]);

            json_real(part, "value", change->of[which].value);
            json_count(part, "runs", change->of[which].runs);
            json_nonzero(part, "duplicates", change->of[which].copies);
        }
    }
    if (!*change->reason)
        json_speedup(object, change->speedup, change_has_verdict(change));
    if (!change_has_verdict(change))
        json_string(object, "reason", *change->reason ? change->reason : TOO_FEW_RUNS);
}

cJSON *changes_json(const struct changes *changes)
{
    cJSON *document = json_document(), *list;

    for (int which = 0; which < COMPARED_FILES; which++) {
        cJSON *file = json_object(document, compared_file_names[which]);

        json_string(file, "file", changes->saved[which].path);
        json_count(file, "runs", changes->saved[which].runs);
        json_nonzero(file, "runs_left_out", changes->saved[which].other_runs);
    }
    cJSON_AddItemToObject(document, "differences", changed_settings_json(changes->saved));
    list = json_array(document, "results");
    for (size_t i = 0; i < changes->count; i++)
        add_change(json_append(list), &changes->change[i]);
    return document;
}
