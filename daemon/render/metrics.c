#include "daemon/render/metrics.h"

#include "lib/json.h"

#define NAME_SLOT "<name>"

const char *const metric_type_names[] = { "gauge", "counter", "histogram" };

/* One sample as both outputs name it. */
struct series {
    const struct metric *metric;
    char family[160];
    size_t family_length;
    bool starts_family;
    const char *suffix;
    const char *key[MAX_LABELS + 1], *value[MAX_LABELS + 1];
    size_t labels;
};

static void name_family(struct series *series, const char *label, bool is_named_by_label)
{
    const char *name = series->metric->name;
    const char *slot = is_named_by_label ? strchr(name, '<') : NULL;
    char *end = series->family;

    if (slot) {
        end = mempcpy(end, name, (size_t)(slot - name));
        end = mempcpy(end, label, strnlen(label, sizeof series->family / 2));
        name = slot + strlen(NAME_SLOT);
    }
    series->family_length = (size_t)(stpcpy(end, name) - series->family);
}

/* `series` holds the sample before, or is zeroed. */
static void describe(struct series *series, const struct snapshot *snapshot,
                     const struct sample *sample)
{
    const struct metric *metric = &metrics[sample->metric];
    const char *label = sample_label(snapshot, sample, 0);
    const char *end = label + sample->labels_length;
    bool is_named_by_label = metric->keys[0] && *metric->keys[0] == '<';

    series->starts_family = is_named_by_label || series->metric != metric;
    series->metric = metric;
    series->suffix = "";
    series->labels = 0;
    if (series->starts_family)
        name_family(series, label, is_named_by_label);
    for (size_t i = 0; metric->keys[i] && label < end; i++, label += strlen(label) + 1) {
        if (i == 0 && is_named_by_label)
            continue;
        series->key[series->labels] = metric->keys[i];
        series->value[series->labels++] = label;
    }
    if (metric->type != HISTOGRAM)
        return;
    if (streq(label, PART_SUM) || streq(label, PART_COUNT)) {
        series->suffix = streq(label, PART_SUM) ? "_sum" : "_count";
    } else {
        series->suffix = "_bucket";
        series->key[series->labels] = "le";
        series->value[series->labels++] = label;
    }
}

static struct word show_sample(const struct sample *sample)
{
    return sample->is_real ? show_real(sample->real) : show_count(sample->count);
}

static void add_heading(struct text *text, const struct series *series)
{
    size_t help = strlen(series->metric->help);
    char *at = text_room(text, 2 * sizeof series->family + help + 32);

    at = mempcpy(stpcpy(at, "# HELP "), series->family, series->family_length);
    *at++ = ' ';
    at = mempcpy(at, series->metric->help, help);
    at = mempcpy(stpcpy(at, "\n# TYPE "), series->family, series->family_length);
    *at++ = ' ';
    at = stpcpy(stpcpy(at, metric_type_names[series->metric->type]), "\n");
    text->length = (size_t)(at - text->data);
}

static char *put_short(char *at, const char *string)
{
    while (*string)
        *at++ = *string++;
    return at;
}

static void add_line(struct text *text, const struct series *series, const struct sample *sample)
{
    /* Room for the name, the keys, the number, and values in which every byte needs an escape. */
    char *at = text_room(text, 512 + 2 * (size_t)sample->labels_length);

    at = put_short(mempcpy(at, series->family, series->family_length), series->suffix);
    for (size_t i = 0; i < series->labels; i++) {
        *at++ = i ? ',' : '{';
        at = mempcpy(put_short(at, series->key[i]), "=\"", 2);
        for (const char *from = series->value[i]; *from; *at++ = *from++)
            if (*from == '"' || *from == '\\')
                *at++ = '\\';
        *at++ = '"';
    }
    if (series->labels)
        *at++ = '}';
    *at++ = ' ';
    at = sample->is_real ? put_real(at, sample->real) : put_count(at, sample->count);
    text->length = (size_t)(stpcpy(at, "\n") - text->data);
}

void metrics_text(struct text *text, const struct snapshot *snapshot)
{
    struct series series = { 0 };

    for (enum metric_id id = 0; id < METRIC_COUNT; id++) {
        if (metrics[id].type == INTERNAL)
            continue;
        FOR_SAMPLES (sample, snapshot, id) {
            describe(&series, snapshot, sample);
            if (series.starts_family)
                add_heading(text, &series);
            add_line(text, &series, sample);
        }
    }
}

static cJSON *samples_of(cJSON *families, const struct series *series)
{
    char name[sizeof series->family + 8];
    cJSON *family;

    FORMAT(name, "%s%s", series->family, series->suffix);
    family = series->starts_family ? NULL : cJSON_GetObjectItemCaseSensitive(families, name);
    if (family)
        return cJSON_GetObjectItemCaseSensitive(family, "samples");
    family = check_alloc(cJSON_AddObjectToObject(families, name));
    json_string(family, "type", metric_type_names[series->metric->type]);
    json_string(family, "help", series->metric->help);
    return check_alloc(cJSON_AddArrayToObject(family, "samples"));
}

cJSON *metrics_json(const struct snapshot *snapshot)
{
    cJSON *document = json_document(), *families = cJSON_AddObjectToObject(document, "metrics");
    struct series series = { 0 };

    for (enum metric_id id = 0; id < METRIC_COUNT; id++) {
        cJSON *samples = NULL;

        if (metrics[id].type == INTERNAL)
            continue;
        FOR_SAMPLES (sample, snapshot, id) {
            cJSON *item, *labels;

            describe(&series, snapshot, sample);
            if (series.starts_family || *series.suffix)
                samples = samples_of(families, &series);
            item = json_append(samples);
            labels = cJSON_AddObjectToObject(item, "labels");
            for (size_t i = 0; i < series.labels; i++)
                cJSON_AddStringToObject(labels, series.key[i], series.value[i]);
            cJSON_AddRawToObject(item, "value", show_sample(sample).text);
        }
    }
    return document;
}
