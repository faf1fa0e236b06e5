/* The table of sources, and the reading of a host by it. */
#pragma once

#include "lib/json.h"
#include "probes/counters/collector.h"

enum source_id {
#define SOURCE(name, ...) SOURCE_##name,
#include "probes/sources/sources.def"
#undef SOURCE
    SOURCE_COUNT
};

/* Seconds for which settings may serve, of a row with this age or read as ROOT_SETTING. */
#define SETTINGS_AGE 60

extern const struct source {
    const char *name;
    const struct collector *collector;
    double max_age; /* seconds for which a reading may serve */
    enum {
        ON_LOOP = 1,
        OFF_LOOP = 2,
        ON_DEMAND = 4      /* off the loop too, and not for a single scrape */
    } place;               /* the daemon has a child read what can block */
    unsigned capabilities; /* as privileges_drop takes them */
    enum {
        NOT_CAPTURED,
        CAPTURED
    } capture;
} source_table[SOURCE_COUNT];

/* The sources of one host, with their latest readings. It must not move once it is set up. */
struct sources {
    struct root *root;
    struct collector_options options;
    uint32_t disabled; /* one bit for each row */
    bool logs_changes; /* when a source starts to fail, or recovers */
    struct facts facts;
    struct source_state {
        struct collection collection;
        double time; /* of its last reading, on the monotonic clock; 0 if there is none */
        double seconds;
        int result;
        bool has_worked; /* since it was switched on */
        char cause[256]; /* empty unless the result is negative */
    } state[SOURCE_COUNT];
};

void sources_init(struct sources *sources, struct root *root);
void sources_free(struct sources *sources);

static inline bool source_is_enabled(const struct sources *sources, enum source_id id)
{
    return !(sources->disabled & 1U << id);
}

enum freshness {
    READ_AFRESH,
    REUSE_SETTINGS /* of a live host, within their age */
};

/* Brings the facts and samples of the enabled sources of those places up to date. */
void sources_read(struct sources *sources, unsigned places, enum freshness freshness);

/* Reads one afresh, if it is enabled. */
void source_read(struct sources *sources, enum source_id id);

/* The sources off the loop that are worth reading now, a bit for each, given the counters when they
 * were last considered. Most of those on demand explain a trouble, and are read only after it. */
uint32_t sources_wanted(const struct facts *facts, const struct vmstat *before);

/* The message in which a child sends its reading of a source, and the daemon's taking it over. Both
 * are the same binary, so records travel as their bytes. */
cJSON *source_message(const struct sources *sources, enum source_id id);
void source_receive(struct sources *sources, const cJSON *message);

/* Drops the reading of a source whose child has failed. */
void source_fail(struct sources *sources, enum source_id id, const char *cause);

/* Adds the samples of the latest readings, with each source's health. */
void sources_export(const struct sources *sources, struct snapshot *snapshot);

/* What the enabled sources need, for privileges_drop. */
unsigned sources_capabilities(const struct sources *sources);
