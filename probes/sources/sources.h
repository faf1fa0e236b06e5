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

/* Where the daemon reads a source. A command reads both kinds itself. */
enum source_place {
    ON_LOOP = 1,
    OFF_LOOP = 2, /* in a child, because it can block */
};

struct source {
    const char *name;
    const struct collector *collector;
    double max_age; /* a reading may be reused for this many seconds */
    enum source_place place;
    unsigned capabilities; /* as privileges_drop takes them */
    bool captured;
};

extern const struct source source_table[SOURCE_COUNT];

/* The sources of one host, with their latest readings. It must not move once it is set up. */
struct sources {
    struct root *root;
    struct collector_options options;
    uint32_t disabled; /* one bit for each row */

    /* If set, is told when a source starts to fail, with the cause, or recovers, with NULL. */
    void (*on_change)(const char *name, const char *cause);

    struct facts facts;
    bool host_known;
    struct source_state {
        struct collection collection;
        double time; /* of its last reading, on the monotonic clock */
        int result;
        char cause[256]; /* if the result is negative */
    } state[SOURCE_COUNT];
};

void sources_init(struct sources *sources, struct root *root);
void sources_free(struct sources *sources);

/* Brings sources->facts up to date for the enabled sources of those places. A reading is reused if
 * it was made after the monotonic time `reuse_after`, and its row allows its age. */
#define READ_AFRESH INFINITY
void sources_read(struct sources *sources, unsigned places, double reuse_after);

bool source_is_enabled(const struct sources *sources, enum source_id id);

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
