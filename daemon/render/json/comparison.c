#include "daemon/render/results.h"
#include "probes/measure/json.h"

static void add_strings(cJSON *object, const char *key, const char *const *strings)
{
    cJSON *array = strings ? json_array(object, key) : NULL;

    for (; strings && *strings; strings++) {
        CLEANUP(free_pointer) char *clean = clean_dup(*strings);

        cJSON_AddItemToArray(array, check_alloc(cJSON_CreateString(clean)));
    }
}

cJSON *comparison_json(const struct compared_program *program, const struct results *results,
                       cJSON *host)
{
    cJSON *document = results_json(results, host, NAN);
    cJSON *object = json_object(document, "program");

    add_strings(object, "command", program->command);
    add_strings(object, "env", program->environment);
    json_string(object, "server", program->server);
    json_string(object, "name", program->name);
    json_string(object, "metric", program->metric);
    cJSON_AddBoolToObject(object, "higher_is_better", program->higher_is_better);
    return document;
}

/* A case is named on its first row, and only if there are others. */
