/* A snapshot as Prometheus text and as JSON. */
#pragma once

#include <cJSON.h>

#include "probes/metrics/snapshot.h"

#define PROMETHEUS_TYPE "text/plain; version=0.0.4; charset=utf-8"

extern const char *const metric_type_names[3];

void metrics_text(struct text *text, const struct snapshot *snapshot);

/* Keyed by the names of the text's lines, so a histogram is its _bucket, _sum and _count. */
cJSON *metrics_json(const struct snapshot *snapshot);
