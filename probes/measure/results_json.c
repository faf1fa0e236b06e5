/* Results to JSON and back. People keep these files, so every release must read what any wrote. */
#include "lib/json.h"
#include "lib/parse.h"
#include "probes/measure/json.h"

static void add_figures(cJSON *object, const struct figures *figures)
{
    for (size_t i = 0; i < figures->count; i++)
        json_real(object, figures->figure[i].name, figures->figure[i].value);
}

static void add_interval(cJSON *object, const char *key, struct interval interval)
{
    json_real(object, key, interval.estimate);
    json_real(object, "lower", interval.lower);
    json_real(object, "upper", interval.upper);
}

void json_case(cJSON *object, const struct result *result)
{
    json_string(object, "benchmark", result->benchmark);
    json_string(object, "case", result->name);
    json_string(object, "backing", result->backing);
    json_nonzero(object, "page_size_bytes", result->page_size);
    json_nonzero(object, "size_bytes", result->size);
    json_nonzero(object, "piece_bytes", result->piece);
    json_nonzero(object, "threads", result->threads);
}

void json_speedup(cJSON *object, struct interval speedup, bool with_verdict)
{
    object = json_object(object, "speedup");
    add_interval(object, "estimate", speedup);
    if (with_verdict)
        json_string(object, "verdict", verdict_names[stats_verdict(speedup)]);
}

cJSON *result_json(const struct result *result)
{
    cJSON *object = check_alloc(cJSON_CreateObject());

    json_case(object, result);
    json_nonzero(object, "run", result->run);
    json_string(object, "status", status_names[result->status]);
    json_string(object, "reason", result->reason);
    add_interval(object, "value", result->value);
    json_string(object, "unit", unit_names[result->unit]);
    json_nonzero(object, "pairs", result->pairs);
    json_string(object, "method", result->method);
    json_real(object, "huge_ratio", result->huge_ratio);
    json_real(object, "cpu_busy_ratio", result->cpu_busy);
    json_real(object, "checksum", result->checksum);
    if (!isnan(result->speedup.estimate))
        json_speedup(object, result->speedup, true);
    if (result->counters.count)
        add_figures(json_object(object, "counters"), &result->counters);
    add_figures(object, &result->details);
    json_time(object, "time", result->time);
    return object;
}

cJSON *results_json(const struct results *results, cJSON *host, double now)
{
    cJSON *document = json_document(), *list;

    cJSON_AddItemToObject(document, "host", host);
    list = json_array(document, "results");
    for (size_t i = 0; i < results->count; i++) {
        cJSON *object = result_json(&results->result[i]);

        if (isfinite(now))
            json_real(object, "age_seconds", fmax(0, round(now - results->result[i].time)));
        cJSON_AddItemToArray(list, object);
    }
    return document;
}

/* Takes keys out of a copy of the object, so that what is left are the details. */
struct result_reader {
    cJSON *object;
    const char *wrong; /* the first key that is missing or wrong */
};

static double take_real(struct result_reader *reader, const char *key)
{
    double value = json_get_real(reader->object, key);
    CLEANUP(json_free) cJSON *item = cJSON_DetachItemFromObjectCaseSensitive(reader->object, key);

    if (item && !cJSON_IsNull(item) && !isfinite(value))
        reader->wrong = reader->wrong ?: key;
    return value;
}

static uint64_t take_count(struct result_reader *reader, const char *key, double most)
{
    double value = take_real(reader, key);

    if (value >= 0 && value <= most && value == floor(value))
        return (uint64_t)value;
    if (!isnan(value))
        reader->wrong = reader->wrong ?: key;
    return 0;
}

static struct interval take_interval(struct result_reader *reader, const char *key)
{
    struct interval interval = { .estimate = take_real(reader, key) };

    interval.lower = take_real(reader, "lower");
    interval.upper = take_real(reader, "upper");
    return interval;
}

static void read_string(struct result_reader *reader, const char *key, char *to, size_t size)
{
    clean_copy(to, size, json_get_string(reader->object, key));
    if (!*to)
        reader->wrong = reader->wrong ?: key;
}

static unsigned read_choice(struct result_reader *reader, const char *key, const char *const *names,
                            size_t count)
{
    for (unsigned i = 0; i < count; i++)
        if (streq(json_get_string(reader->object, key), names[i]))
            return i;
    reader->wrong = reader->wrong ?: key;
    return 0;
}

static double read_time(const char *text)
{
    double time;

    return parse_time(text, &time) == 0 ? time : NAN;
}

static void read_figures(const cJSON *object, struct figures *figures)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, object) {
        char name[sizeof figures->figure[0].name];

        CLEAN_COPY(name, item->string ?: "");
        if (*name)
            figures_set(figures, name, cJSON_GetNumberValue(item));
    }
}

const char *result_from_json(const cJSON *object, struct result *result)
{
    CLEANUP(json_free) cJSON *copy = cJSON_IsObject(object) ? cJSON_Duplicate(object, true) : NULL;
    struct result_reader reader = { copy }, speedup = { json_get(copy, "speedup") };

    *result = result_new("", "", "");
    read_string(&reader, "benchmark", result->benchmark, sizeof result->benchmark);
    read_string(&reader, "case", result->name, sizeof result->name);
    read_string(&reader, "backing", result->backing, sizeof result->backing);
    CLEAN_COPY(result->reason, json_get_string(copy, "reason"));
    CLEAN_COPY(result->method, json_get_string(copy, "method"));
    result->status = read_choice(&reader, "status", status_names, LENGTH(status_names));
    result->unit = read_choice(&reader, "unit", unit_names, LENGTH(unit_names));
    result->page_size = take_count(&reader, "page_size_bytes", 0x1p62);
    result->size = take_count(&reader, "size_bytes", 0x1p62);
    result->piece = take_count(&reader, "piece_bytes", 0x1p62);
    result->threads = (unsigned)take_count(&reader, "threads", UINT_MAX);
    result->pairs = (unsigned)take_count(&reader, "pairs", UINT_MAX);
    result->run = (unsigned)take_count(&reader, "run", UINT_MAX);
    result->value = take_interval(&reader, "value");
    if (cJSON_IsObject(speedup.object))
        result->speedup = take_interval(&speedup, "estimate");
    result->huge_ratio = take_real(&reader, "huge_ratio");
    result->cpu_busy = take_real(&reader, "cpu_busy_ratio");
    result->checksum = take_real(&reader, "checksum");
    result->time = read_time(json_get_string(copy, "time"));
    take_real(&reader, "age_seconds");
    read_figures(json_get(copy, "counters"), &result->counters);
    read_figures(copy, &result->details);
    if (result->status == STATUS_OK && isnan(result->value.estimate))
        reader.wrong = reader.wrong ?: "value";
    return reader.wrong ?: speedup.wrong ? "speedup" : NULL;
}
