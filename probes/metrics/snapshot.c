#include "probes/metrics/snapshot.h"

#include "lib/hash.h"

void snapshot_free(struct snapshot *snapshot)
{
    free(snapshot->samples);
    free(snapshot->index);
    text_free(&snapshot->labels);
    *snapshot = (struct snapshot){ 0 };
}

/* The index entry that holds this series, or the empty one that would. */
static uint32_t *find(const struct snapshot *snapshot, enum metric_id metric, const char *labels,
                      size_t length)
{
    size_t mask = 2 * (size_t)snapshot->capacity - 1;

    for (size_t slot = hash_bytes(metric, labels, length);; slot++) {
        uint32_t *entry = &snapshot->index[slot & mask];
        const struct sample *sample;

        if (!*entry)
            return entry;
        sample = &snapshot->samples[*entry - 1];
        if (sample->metric == metric && sample->labels_length == length &&
            memcmp(snapshot->labels.data + sample->labels, labels, length) == 0)
            return entry;
    }
}

static uint32_t *find_like(const struct snapshot *snapshot, const struct sample *sample)
{
    return find(snapshot, sample->metric, snapshot->labels.data + sample->labels,
                sample->labels_length);
}

static void link_sample(struct snapshot *snapshot, uint32_t *entry, uint32_t number)
{
    struct sample *sample = &snapshot->samples[number - 1];
    uint32_t *last = &snapshot->last[sample->metric];

    *entry = number;
    sample->next = 0;
    if (*last)
        snapshot->samples[*last - 1].next = number;
    else
        snapshot->first[sample->metric] = number;
    *last = number;
}

static void relink(struct snapshot *snapshot)
{
    memset(snapshot->index, 0, 2 * sizeof *snapshot->index * snapshot->capacity);
    memset(snapshot->first, 0, sizeof snapshot->first);
    memset(snapshot->last, 0, sizeof snapshot->last);
    for (uint32_t i = 0; i < snapshot->count; i++)
        link_sample(snapshot, find_like(snapshot, &snapshot->samples[i]), i + 1);
}

void snapshot_truncate(struct snapshot *snapshot, uint32_t count)
{
    if (count >= snapshot->count)
        return;
    snapshot->labels.length = snapshot->samples[count].labels;
    snapshot->count = count;
    relink(snapshot);
}

/* The sample's labels are the end of snapshot->labels. */
static void insert(struct snapshot *snapshot, struct sample sample)
{
    uint32_t *entry;

    if (snapshot->count == snapshot->capacity) {
        snapshot->capacity = MAX(256, 2 * snapshot->capacity);
        snapshot->samples =
            check_alloc(reallocarray(snapshot->samples, snapshot->capacity, sizeof sample));
        snapshot->index =
            check_alloc(reallocarray(snapshot->index, snapshot->capacity, 2 * sizeof *entry));
        relink(snapshot);
    }
    entry = find_like(snapshot, &sample);
    if (*entry) {
        struct sample *earlier = &snapshot->samples[*entry - 1];

        earlier->withdrawn |= sample.withdrawn || earlier->count != sample.count;
        snapshot->labels.length = sample.labels;
        return;
    }
    snapshot->samples[snapshot->count++] = sample;
    link_sample(snapshot, entry, snapshot->count);
}

static void add(struct snapshot *snapshot, struct sample sample, const char *const *labels)
{
    struct text *text = &snapshot->labels;

    sample.labels = (uint32_t)text->length;
    text_room(text, 0);
    for (; labels && *labels; labels++) {
        text_clean(text, *labels);
        text->length++; /* past the NUL */
    }
    sample.labels_length = (uint32_t)text->length - sample.labels;
    insert(snapshot, sample);
}

void snapshot_count(struct snapshot *snapshot, enum metric_id metric, const char *const *labels,
                    uint64_t count)
{
    add(snapshot, (struct sample){ .metric = metric, .count = count }, labels);
}

void snapshot_real(struct snapshot *snapshot, enum metric_id metric, const char *const *labels,
                   double real)
{
    if (isfinite(real))
        add(snapshot, (struct sample){ .metric = metric, .is_real = true, .real = real }, labels);
}

void snapshot_whole(struct snapshot *snapshot, enum metric_id metric, const char *const *labels,
                    double whole)
{
    /* A limit of UINT64_MAX, which means none, rounds up to 2^64 in a double. */
    if (whole >= 0)
        snapshot_count(snapshot, metric, labels, whole < 0x1p64 ? (uint64_t)whole : UINT64_MAX);
}

void snapshot_withdraw(struct snapshot *snapshot, enum metric_id metric, const char *const *labels)
{
    add(snapshot, (struct sample){ .metric = metric, .withdrawn = true }, labels);
}

void snapshot_append(struct snapshot *snapshot, const struct snapshot *other)
{
    for (uint32_t i = 0; i < other->count; i++) {
        struct sample sample = other->samples[i];
        const char *labels = other->labels.data + sample.labels;

        sample.labels = (uint32_t)snapshot->labels.length;
        text_add(&snapshot->labels, labels, sample.labels_length);
        insert(snapshot, sample);
    }
}

double snapshot_get(const struct snapshot *snapshot, enum metric_id metric,
                    const char *const *labels)
{
    CLEANUP(text_free) struct text key = { 0 };
    uint32_t number;

    if (!snapshot->first[metric])
        return NAN;
    for (; labels && *labels; labels++)
        text_add(&key, *labels, strlen(*labels) + 1);
    number = *find(snapshot, metric, text_string(&key), key.length);
    if (!number || snapshot->samples[number - 1].withdrawn)
        return NAN;
    return sample_value(&snapshot->samples[number - 1]);
}

const struct sample *snapshot_next(const struct snapshot *snapshot, enum metric_id metric,
                                   const struct sample *previous)
{
    uint32_t number = previous ? previous->next : snapshot->first[metric];

    while (number && snapshot->samples[number - 1].withdrawn)
        number = snapshot->samples[number - 1].next;
    return number ? &snapshot->samples[number - 1] : NULL;
}

const char *sample_label(const struct snapshot *snapshot, const struct sample *sample,
                         size_t position)
{
    const char *label;

    if (!sample)
        return "";
    label = snapshot->labels.data + sample->labels;
    while (position--)
        label += strlen(label) + 1;
    return label;
}
