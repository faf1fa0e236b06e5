#include "probes/measure/document.h"

#include "probes/measure/json.h"

/* For one result, and for all of a document that is not its results. Either takes a few KiB. */
#define PIECE_LIMIT MIB

#define NOT_RESULTS "is not from thpmon bench --json or compare --json: it lacks \"%s\""

bool document_follows(struct document_reader *reader)
{
    reader->at += strspn(reader->at, " \t\r\n");
    return *reader->at;
}

static bool take(struct document_reader *reader, char wanted)
{
    bool found = document_follows(reader) && *reader->at == wanted;

    reader->at += found;
    return found;
}

static bool fail_at(const struct document_reader *reader, const char *why, char *error)
{
    size_t line = 1;

    for (const char *at = reader->start; at < reader->at; at++)
        line += *at == '\n';
    return set_error(error, "line %zu: %s", line, why);
}

static bool damaged(const struct document_reader *reader, char *error)
{
    return fail_at(reader, "the JSON is damaged or cut off", error);
}

/* Takes what it has parsed off *room. */
static cJSON *take_value(struct document_reader *reader, size_t *room, char *error)
{
    const char *from = reader->at;
    size_t left = (size_t)(reader->end - from);
    cJSON *value =
        *room ? cJSON_ParseWithLengthOpts(from, MIN(left, *room), &reader->at, false) : NULL;

    *room -= (size_t)(reader->at - from);
    if (!value && *room < KIB && left > KIB)
        fail_at(reader, "a result, or the description of the host, is over the limit of 1 MiB",
                error);
    else if (!value)
        damaged(reader, error);
    return value;
}

static bool is_readable(const cJSON *head, char *error)
{
    double schema = json_get_real(head, "schema");

    return !(schema > JSON_SCHEMA) ||
           set_error(error, "has schema %g, and this thpmon reads up to %d: use a newer one",
                     schema, JSON_SCHEMA);
}

/* From after the opening bracket. */
static bool take_results(struct document_reader *reader, struct results *results, char *error)
{
    if (take(reader, ']'))
        return true;
    do {
        CLEANUP(json_free) cJSON *item = take_value(reader, &(size_t){ PIECE_LIMIT }, error);
        struct result result;
        const char *key;

        if (!item)
            return false;
        reader->results++;
        key = result_from_json(item, &result);
        if (key)
            return set_error(error, "result %zu: \"%s\" is missing or wrong", reader->results, key);
        results_add(results, &result);
    } while (take(reader, ','));
    return take(reader, ']') || damaged(reader, error);
}

/* From after the opening brace. */
static bool take_members(struct document_reader *reader, struct saved_document *document,
                         bool *has_results, char *error)
{
    size_t room = PIECE_LIMIT;

    if (take(reader, '}'))
        return true;
    do {
        CLEANUP(json_free) cJSON *key = take_value(reader, &room, error);
        cJSON *value;

        if (!key)
            return false;
        if (!cJSON_IsString(key) || !take(reader, ':'))
            return damaged(reader, error);
        if (!*has_results && streq(key->valuestring, "results") && take(reader, '[')) {
            *has_results = true;
            if (!is_readable(document->head, error) ||
                !take_results(reader, &document->results, error))
                return false;
        } else if ((value = take_value(reader, &room, error))) {
            cJSON_AddItemToObject(document->head, key->valuestring, value);
        } else {
            return false;
        }
    } while (take(reader, ','));
    return take(reader, '}') || damaged(reader, error);
}

bool document_read(struct document_reader *reader, struct saved_document *document,
                   char error[REASON_SIZE])
{
    bool has_results = false;

    *document = (struct saved_document){ check_alloc(cJSON_CreateObject()) };
    if (take(reader, '['))
        return set_error(error, NOT_RESULTS, "schema");
    if (!take(reader, '{'))
        return fail_at(reader, "not JSON: save results with --json, and nothing else", error);
    if (!take_members(reader, document, &has_results, error) || !is_readable(document->head, error))
        return false;
    if (!(json_get_real(document->head, "schema") >= 1))
        return set_error(error, NOT_RESULTS, "schema");
    return has_results || set_error(error, NOT_RESULTS, "results");
}

void saved_document_free(struct saved_document *document)
{
    cJSON_Delete(document->head);
    results_free(&document->results);
}
