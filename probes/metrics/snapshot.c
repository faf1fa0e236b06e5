#include "probes/metrics/snapshot.h"

#include "lib/hash.h"

void snapshot_free(struct snapshot *snapshot)
{
    free(snapshot->samples);
    free(snapshot->index);
    text_free(&snapshot->labels);
    *snapshot = (struct snapshot){ 0 };
}

void snapshot_clear(struct snapshot *snapshot)
{
    if (!snapshot->count)
        return;
    memset(snapshot->index, 0, 2 * sizeof *snapshot->index * snapshot->capacity);
    memset(snapshot->first, 0, sizeof snapshot->first);
    snapshot->labels.length = snapshot->count = 0;
}

/* The index entry that holds this sample's series, or the empty one that would. */
static uint32_t *find_series(const struct snapshot *snapshot, const struct sample *wanted)
{
    const char *labels = snapshot->labels.data + wanted->labels;
    size_t mask = 2 * (size_t)snapshot->capacity - 1;

    for (size_t slot = hash_bytes(wanted->metric, labels, wanted->labels_length);; slot++) {
        uint32_t *entry = &snapshot->index[slot & mask];
        const struct sample *sample = *entry ? &snapshot->samples[*entry - 1] : NULL;

        if (!sample ||
            (sample->metric == wanted->metric && sample->labels_length == wanted->labels_length &&
             memcmp(snapshot->labels.data + sample->labels, labels, wanted->labels_length) == 0))
            return entry;
    }
}

static void grow(struct snapshot *snapshot)
{
    snapshot->capacity = MAX(16, 2 * snapshot->capacity);
    snapshot->samples =
        check_alloc(reallocarray(snapshot->samples, snapshot->capacity, sizeof *snapshot->samples));
    free(snapshot->index);
    snapshot->index = check_alloc(calloc(snapshot->capacity, 2 * sizeof *snapshot->index));
    for (uint32_t i = 0; i < snapshot->count; i++)
        *find_series(snapshot, &snapshot->samples[i]) = i + 1;
}

/* The sample's labels are the end of snapshot->labels. */
static void insert(struct snapshot *snapshot, struct sample sample)
{
    uint32_t *entry, *first = &snapshot->first[sample.metric],
                     *last = &snapshot->last[sample.metric];

    assert(sample.metric < METRIC_COUNT);
    if (snapshot->count == snapshot->capacity)
        grow(snapshot);
    entry = find_series(snapshot, &sample);
    if (*entry) {
        struct sample *earlier = &snapshot->samples[*entry - 1];

        earlier->withdrawn |= sample.withdrawn || earlier->count != sample.count;
        snapshot->labels.length = sample.labels;
        return;
    }
    sample.next = 0;
    snapshot->samples[snapshot->count++] = sample;
    if (*first)
        snapshot->samples[*last - 1].next = snapshot->count;
    else
        *first = snapshot->count;
    *entry = *last = snapshot->count;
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

const struct sample *snapshot_next(const struct snapshot *snapshot, enum metric_id metric,
                                   const struct sample *previous)
{
    uint32_t number = previous ? previous->next : snapshot->first[metric];

    while (number && snapshot->samples[number - 1].withdrawn)
        number = snapshot->samples[number - 1].next;
    return number ? &snapshot->samples[number - 1] : NULL;
}
