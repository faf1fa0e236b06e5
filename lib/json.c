#include "lib/json.h"

cJSON *json_document(void)
{
    cJSON *document = check_alloc(cJSON_CreateObject());

    json_count(document, "schema", JSON_SCHEMA);
    return document;
}

void json_string(cJSON *object, const char *key, const char *foreign)
{
    CLEANUP(free_pointer) char *clean = clean_dup(foreign ?: "");

    if (*clean)
        check_alloc(cJSON_AddStringToObject(object, key, clean));
}

/* Raw, because cJSON's own numbers lose digits from 10^15 on. */
void json_real(cJSON *object, const char *key, double value)
{
    if (isfinite(value))
        check_alloc(cJSON_AddRawToObject(object, key, show_real(value).text));
}

void json_count(cJSON *object, const char *key, uint64_t count)
{
    check_alloc(cJSON_AddRawToObject(object, key, show_count(count).text));
}

void json_time(cJSON *object, const char *key, double unix_seconds)
{
    if (isfinite(unix_seconds))
        json_string(object, key, show_time(unix_seconds).text);
}

void json_nonzero(cJSON *object, const char *key, uint64_t count)
{
    if (count)
        json_count(object, key, count);
}

cJSON *json_object(cJSON *object, const char *key)
{
    return check_alloc(cJSON_AddObjectToObject(object, key));
}

cJSON *json_array(cJSON *object, const char *key)
{
    return check_alloc(cJSON_AddArrayToObject(object, key));
}

cJSON *json_append(cJSON *array)
{
    cJSON *object = check_alloc(cJSON_CreateObject());

    cJSON_AddItemToArray(array, object);
    return object;
}

struct sorted_item {
    cJSON *item;
    double value;
    size_t place;
};

static int compare_falling(const void *a, const void *b)
{
    const struct sorted_item *left = a, *right = b;

    if (left->value != right->value)
        return left->value < right->value ? 1 : -1;
    return left->place < right->place ? -1 : 1;
}

/* Not by cJSON_InsertItemInArray, which in Debian 12 refuses every place but the first and last. */
void json_sort_falling(cJSON *array, const char *key)
{
    CLEANUP(free_pointer) struct sorted_item *items = NULL;
    size_t count = 0;

    for (cJSON *item; (item = cJSON_DetachItemFromArray(array, 0));) {
        struct sorted_item next = { item, fmax(json_get_real(item, key), -INFINITY), count };

        *APPEND(items, count) = next;
    }
    if (count)
        qsort(items, count, sizeof *items, compare_falling);
    for (size_t i = 0; i < count; i++)
        cJSON_AddItemToArray(array, items[i].item);
}

cJSON *json_get(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

const char *json_get_string(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key)) ?: "";
}

double json_get_real(const cJSON *object, const char *key)
{
    const cJSON *item = json_get(object, key);

    return cJSON_IsRaw(item) ? strtod(item->valuestring, NULL) : cJSON_GetNumberValue(item);
}

void json_render(struct text *text, cJSON *document, bool indented)
{
    CLEANUP(free_pointer)
    char *printed = check_alloc(cJSON_PrintBuffered(document, 4096, indented));

    text_put(text, printed);
    text_put(text, "\n");
    cJSON_Delete(document);
}
