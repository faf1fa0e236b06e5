/* Looks samples up, which only tests do. */
#pragma once

#include "probes/metrics/snapshot.h"

static inline const char *sample_label(const struct snapshot *snapshot, const struct sample *sample,
                                       size_t position)
{
    const char *label = snapshot->labels.data + sample->labels;

    while (position--)
        label += strlen(label) + 1;
    return label;
}

static inline double sample_value(const struct sample *sample)
{
    return sample->is_real ? sample->real : (double)sample->count;
}

/* NAN if there is no such series. */
static inline double snapshot_get(const struct snapshot *snapshot, enum metric_id metric,
                                  const char *const *labels)
{
    FOR_SAMPLES (sample, snapshot, metric) {
        size_t i = 0;

        while (labels && labels[i] && streq(labels[i], sample_label(snapshot, sample, i)))
            i++;
        if (!labels || !labels[i])
            return sample_value(sample);
    }
    return NAN;
}
