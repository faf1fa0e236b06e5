#include "daemon/findings/undo_file.h"

#include "probes/counters/kernel_settings.h"

#define MOST_SAVED 32
#define TIME_STEP 3600 /* so that the file changes seldom while a finding lasts */

static const char *const rule_ids[] = {
#define RULE(id, ...) #id,
#include "daemon/findings/rules.def"
#undef RULE
};

static bool is_saved(const cJSON *list, const char *file)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, list)
        if (streq(json_get_string(item, "file"), file))
            return true;
    return false;
}

cJSON *undos_to_json(const struct undos *undos, const char *boot_id)
{
    cJSON *document = json_document(), *list;

    json_string(document, "boot_id", boot_id);
    list = json_array(document, "undos");
    for (const struct undo *undo = undos->undo; undo < undos->undo + undos->count; undo++) {
        cJSON *item;

        if (!undo->is_read || is_saved(list, undo->step.file) ||
            cJSON_GetArraySize(list) == MOST_SAVED)
            continue;
        item = json_append(list);
        json_string(item, "id", undo->id);
        json_string(item, "file", undo->step.file);
        json_string(item, "first", undo->step.present);
        json_string(item, "advised", undo->step.wanted);
        json_real(item, "seconds_after_boot", ceil(undo->last_shown / TIME_STEP) * TIME_STEP);
    }
    return document;
}

static bool is_plain_value(const char *value)
{
    return *value && strlen(value) < MODE_SIZE &&
           !value[strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789+_")];
}

static void restore(struct undos *undos, const cJSON *item, const char *id,
                    const struct facts *facts)
{
    CLEANUP(steps_free) struct steps steps = { 0 };
    const char *file = json_get_string(item, "file"), *first = json_get_string(item, "first");
    const char *advised = json_get_string(item, "advised");
    const struct word value =
        *file == '/' ? kernel_setting_content(facts, file) : (struct word){ "" };

    if (!*value.text || streq(value.text, first) || !is_plain_value(first) ||
        !is_plain_value(advised) || !advise_word(&steps, "", file, advised, first))
        return;
    APPEND(undos->undo, undos->count);
    memmove(undos->undo + 1, undos->undo, (undos->count - 1) * sizeof *undos->undo);
    *undos->undo = (struct undo){
        .id = id,
        .subject = { SUBJECT_HOST, clean_dup("") },
        .step = step_copy(steps.step),
        .value = value,
        .is_read = true,
        .last_shown = fmin(json_get_real(item, "seconds_after_boot"), facts->time - 1),
        .last_unapplied = -INFINITY,
    };
}

void undos_from_json(struct undos *undos, const cJSON *saved, const struct facts *facts,
                     const char *boot_id)
{
    const cJSON *item;

    if (!streq(json_get_string(saved, "boot_id"), boot_id))
        return;
    cJSON_ArrayForEach (item, json_get(saved, "undos"))
        for (size_t i = 0; i < LENGTH(rule_ids); i++)
            if (streq(json_get_string(item, "id"), rule_ids[i]))
                restore(undos, item, rule_ids[i], facts);
}
