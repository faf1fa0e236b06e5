#include "probes/measure/saved.h"

#include "lib/file.h"
#include "lib/json.h"
#include "probes/measure/document.h"

#define MAX_RUNS 1000
#define MAX_SETTINGS 5000

static void put_value(struct text *text, const cJSON *value)
{
    CLEANUP(free_pointer) char *printed = NULL;
    const cJSON *item;

    if (cJSON_IsString(value)) {
        text_clean(text, value->valuestring);
    } else if (cJSON_IsArray(value)) {
        cJSON_ArrayForEach (item, value) {
            text_put(text, item == value->child ? "" : " ");
            put_value(text, item);
        }
    } else {
        printed = check_alloc(cJSON_PrintUnformatted(value));
        text_clean(text, printed);
    }
}

/* Knows no keys, so that it also compares those that a later release records. */
static void flatten(cJSON *settings, const char *prefix, const cJSON *object, size_t *count)
{
    const cJSON *item;

    if (!cJSON_IsObject(object))
        return;
    cJSON_ArrayForEach (item, object) {
        CLEANUP(text_free) struct text value = { 0 };
        char key[128], clean[sizeof key];

        if (++*count > MAX_SETTINGS)
            return;
        FORMAT(key, "%s%s%s", prefix, *prefix ? "." : "", item->string);
        if (cJSON_IsObject(item)) {
            flatten(settings, key, item, count);
        } else {
            CLEAN_COPY(clean, key);
            put_value(&value, item);
            json_string(settings, clean, text_string(&value));
        }
    }
}

static bool same_setting(const cJSON *a, const cJSON *b, const char *key)
{
    return streq(json_get_string(a, key), json_get_string(b, key));
}

/* Sets *is_other if the document measured something else than the first. */
static bool add_settings(struct saved *saved, const cJSON *document, bool *is_other, char *error)
{
    CLEANUP(json_free) cJSON *settings = check_alloc(cJSON_CreateObject());
    const cJSON *program = json_get(document, "program");
    bool higher = cJSON_IsTrue(json_get(program, "higher_is_better"));
    size_t count = 0;

    flatten(settings, "", json_get(document, "host"), &count);
    flatten(settings, "program", program, &count);
    if (count > MAX_SETTINGS)
        return set_error(error, "describes its host with more than %d keys", MAX_SETTINGS);
    if (!saved->settings) {
        saved->metric = check_alloc(strdup(json_get_string(program, "metric")));
        saved->higher_is_better = higher;
        saved->settings = settings;
        settings = NULL;
        return true;
    }
    if (!streq(saved->metric, json_get_string(program, "metric")) ||
        saved->higher_is_better != higher)
        return set_error(error, "holds results of different --metric or --higher-is-better");
    *is_other = !same_setting(saved->settings, settings, "kernel") ||
                !same_setting(saved->settings, settings, "program.command") ||
                !same_setting(saved->settings, settings, "program.server");
    saved->mixed = saved->mixed || !cJSON_Compare(saved->settings, settings, true);
    return true;
}

static bool add_document(struct saved *saved, const struct saved_document *document, char *error)
{
    const struct results *results = &document->results;
    unsigned renumbered[MAX_RUNS + 1] = { 0 }; /* each document counts its runs from 1 */
    bool is_other = false;

    if (!add_settings(saved, document->head, &is_other, error))
        return false;
    for (size_t i = 0; i < results->count; i++) {
        struct result result = results->result[i];

        if (result.run > MAX_RUNS)
            return set_error(error, "has more than %d runs in one document", MAX_RUNS);
        if (!renumbered[result.run])
            renumbered[result.run] = is_other ? ++saved->other_runs : ++saved->runs;
        result.saved_run = result.run;
        result.run = renumbered[result.run];
        if (!is_other)
            results_add(&saved->results, &result);
    }
    return true;
}

static bool add_documents(struct saved *saved, const struct text *content, char error[REASON_SIZE])
{
    struct document_reader reader = { content->data, content->data + content->length,
                                      content->data };

    while (document_follows(&reader)) {
        CLEANUP(saved_document_free) struct saved_document document;

        if (!document_read(&reader, &document, error) || !add_document(saved, &document, error))
            return false;
    }
    return saved->results.count || set_error(error, "holds no results");
}

bool saved_load(struct saved *saved, const char *path, char error[REASON_SIZE])
{
    CLEANUP(text_free) struct text content = { 0 };
    char cause[REASON_SIZE];

    saved->path = path;
    if (!read_text_file(path, SAVED_LIMIT, INFINITY, &content, error))
        return false;
    return add_documents(saved, &content, cause) || set_error(error, "%.200s: %s", path, cause);
}

void saved_free(struct saved *saved)
{
    results_free(&saved->results);
    cJSON_Delete(saved->settings);
    free(saved->metric);
}
