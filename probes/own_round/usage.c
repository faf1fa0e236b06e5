#include "probes/own_round/usage.h"

#include "lib/json.h"

#define LONGEST_COMMAND_LINE (64 * KIB)

static const struct usage_field {
    const char *key;
    size_t offset;
    bool is_total;
} fields[] = {
#define FIELD(name) #name, offsetof(struct round_usage, name)
    { FIELD(anon) },
    { FIELD(thp_anon) },
    { FIELD(hugetlb) },
    { FIELD(page_faults), true },
    { FIELD(thp_faults), true },
    { FIELD(thp_fallbacks), true },
    { FIELD(compact_stalls), true },
    { FIELD(compact_failures), true },
    { FIELD(reclaim_stalls), true },
    { FIELD(directly_reclaimed), true },
    { FIELD(stall_seconds), true },
};
_Static_assert(LENGTH(fields) * sizeof(double) == sizeof(struct round_usage), "a row for each");

static double *member(const struct round_usage *usage, size_t field)
{
    return (double *)((char *)usage + fields[field].offset);
}

void round_usage_add(struct round_usage *sum, const struct round_usage *usage, double weight)
{
    for (size_t i = 0; i < LENGTH(fields); i++)
        if (fields[i].is_total)
            *member(sum, i) += weight * *member(usage, i);
}

cJSON *round_usage_message(const struct round_usage *usage)
{
    cJSON *message = check_alloc(cJSON_CreateObject());
    cJSON *object = check_alloc(cJSON_AddObjectToObject(message, "usage"));

    for (size_t i = 0; i < LENGTH(fields); i++)
        json_real(object, fields[i].key, *member(usage, i));
    return message;
}

bool round_usage_parse(const cJSON *message, struct round_usage *usage)
{
    const cJSON *object = cJSON_GetObjectItem(message, "usage");

    for (size_t i = 0; object && i < LENGTH(fields); i++) {
        double value = json_get_real(object, fields[i].key);

        *member(usage, i) = isfinite(value) ? fmax(0, value) : 0;
    }
    return object;
}

void round_usage_publish(const struct round_usage *usage, char *argument)
{
    CLEANUP(text_free) struct text text = { 0 };
    size_t room = strlen(argument);

    json_render(&text, round_usage_message(usage), false);
    text.data[text.length - 1] = '\0'; /* the newline */
    snprintf(argument, room + 1, "%-*s", (int)room, text.data);
}

bool round_usage_read(struct root *root, pid_t pid, struct round_usage *usage)
{
    static const char start[] = "{\"usage\":";
    CLEANUP(json_free) cJSON *message = NULL;
    const char *found;

    if (root_read_bytes(root, LONGEST_COMMAND_LINE, "proc/%d/cmdline", pid) < 0)
        return false;
    found = memmem(text_string(&root->content), root->content.length, start, strlen(start));
    message = found ? cJSON_Parse(found) : NULL;
    return round_usage_parse(message, usage);
}
