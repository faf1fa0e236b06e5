#include "daemon/render/steps.h"

void steps_json(cJSON *object, const char *key, const struct steps *steps)
{
    cJSON *array = json_array(object, key);

    for (size_t i = 0; i < steps->count; i++) {
        cJSON *item = json_append(array);

        json_string(item, "action", steps->step[i].action);
        json_string(item, "command", steps->step[i].command);
        json_string(item, "undo", steps->step[i].undo);
    }
}
