#include "daemon/render/metrics.h"

#include "lib/json.h"

#define NAME_SLOT "<name>"

const char *const metric_type_names[] = { "gauge", "counter", "histogram" };

/* One sample as both outputs name it. */
struct named_sample {
    const char *suffix; /* of a histogram's part, or empty */
    bool starts_family;
    const char *key[MAX_LABELS + 1], *value[MAX_LABELS + 1];
    size_t labels;
};

/* Also writes the name of the sample's family. */
static struct named_sample name_sample(const struct snapshot *snapshot, const struct sample *sample,
                                       struct text *family)
{
    const struct metric *metric = &metrics[sample->metric];
    const char *label = snapshot->labels.data + sample->labels,
               *end = label + sample->labels_length;
    const char *const *key = metric->keys, *slot = strchrnul(metric->name, *NAME_SLOT);
    struct named_sample named = { "", *slot ||
                                          sample == snapshot_next(snapshot, sample->metric, NULL) };

    family->length = 0;
    text_add(family, metric->name, (size_t)(slot - metric->name));
    if (*slot) {
        text_put(family, label);
        text_put(family, slot + strlen(NAME_SLOT));
        label += strlen(label) + 1;
        key++;
    }
    for (; label < end; label += strlen(label) + 1) {
        assert(named.labels <= MAX_LABELS && (*key || metric->type == HISTOGRAM));
        if (!*key && (streq(label, PART_SUM) || streq(label, PART_COUNT))) {
            named.suffix = streq(label, PART_SUM) ? "_sum" : "_count";
            break;
        }
        named.suffix = *key ? "" : "_bucket";
        named.key[named.labels] = *key ? *key++ : "le";
        named.value[named.labels++] = label;
    }
    return named;
}

static struct word show_sample(const struct sample *sample)
{
    return sample->is_real ? show_real(sample->real) : show_count(sample->count);
}

/* With printf in place of this, a scrape takes a sixth more instructions. */
static void put_all(struct text *text, const char *const *strings)
{
    while (*strings)
        text_put(text, *strings++);
}
#define PUT_ALL(text, ...) put_all(text, (const char *const[]){ __VA_ARGS__, NULL })

static void put_labels(struct text *text, const struct named_sample *named)
{
    for (size_t i = 0; i < named->labels; i++) {
        PUT_ALL(text, i ? "," : "{", named->key[i], "=\"");
        for (const char *at = named->value[i]; *at;) {
            size_t length = 1 + strcspn(at + 1, "\"\\");

            if (*at == '"' || *at == '\\')
                text_put(text, "\\");
            text_add(text, at, length);
            at += length;
        }
        text_put(text, "\"");
    }
    text_put(text, named->labels ? "} " : " ");
}

void metrics_text(struct text *text, const struct snapshot *snapshot)
{
    CLEANUP(text_free) struct text family = { 0 };

    for (enum metric_id id = 0; id < METRIC_COUNT; id++) {
        FOR_SAMPLES (sample, snapshot, id) {
            struct named_sample named = name_sample(snapshot, sample, &family);

            if (named.starts_family)
                PUT_ALL(text, "# HELP ", family.data, " ", metrics[id].help, "\n# TYPE ",
                        family.data, " ", metric_type_names[metrics[id].type], "\n");
            PUT_ALL(text, family.data, named.suffix);
            put_labels(text, &named);
            PUT_ALL(text, show_sample(sample).text, "\n");
        }
    }
}

static cJSON *samples_of(cJSON *families, const char *name, const struct metric *metric)
{
    cJSON *family = json_get(families, name);

    if (family)
        return json_get(family, "samples");
    family = json_object(families, name);
    json_string(family, "type", metric_type_names[metric->type]);
    json_string(family, "help", metric->help);
    return json_array(family, "samples");
}

cJSON *metrics_json(const struct snapshot *snapshot)
{
    cJSON *document = json_document(), *families = json_object(document, "metrics");
    CLEANUP(text_free) struct text name = { 0 };
    cJSON *samples = NULL;

    for (enum metric_id id = 0; id < METRIC_COUNT; id++) {
        FOR_SAMPLES (sample, snapshot, id) {
            struct named_sample named = name_sample(snapshot, sample, &name);
            cJSON *item, *labels;

            text_put(&name, named.suffix);
            if (named.starts_family || *named.suffix)
                samples = samples_of(families, name.data, &metrics[id]);
            item = json_append(samples);
            labels = json_object(item, "labels");
            for (size_t i = 0; i < named.labels; i++)
                cJSON_AddStringToObject(labels, named.key[i], named.value[i]);
            cJSON_AddRawToObject(item, "value", show_sample(sample).text);
        }
    }
    return document;
}
