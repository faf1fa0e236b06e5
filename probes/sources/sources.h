/* The table of sources, and the reading of a host by it. */
#pragma once

#include "probes/counters/collector.h"
#include "probes/sources/due.h"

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
    enum {
        ON_LOOP = 1,
        OFF_LOOP = 2, /* a scan: it can block, so the daemon has a child read it */
        ON_DEMAND = 4 /* a scan that `thpmon metrics` and `top` leave out */
    } place;
    struct due_rule due;
    unsigned capabilities; /* all that its scan keeps, as privileges_drop takes them */
    bool is_private;       /* it tells of users' processes, so a capture leaves it out */
    bool needs_live_host;  /* it is off in a replay */
    bool needs_cgroups;    /* it names cgroups, so it is off when their collector is */
} source_table[SOURCE_COUNT];

static inline bool source_is_scan(enum source_id id)
{
    return source_table[id].place != ON_LOOP;
}

/* The sources of one host, with their latest readings. It must not move once it is set up. */
struct sources {
    struct root *root;
    struct collector_options options;
    uint32_t disabled; /* one bit for each row */
    bool logs_changes; /* when a source starts to fail, or recovers */
    struct facts facts;
    struct source_state {
        struct collection collection;
        struct last_reading last;
        double succeeded; /* whole seconds since 1970; NAN unless the last reading did */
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

/* Takes the host as last read for the start, so that no trigger holds for what came before. Without
 * this call, the start is the host's boot. */
void sources_start_watching(struct sources *sources);

/* For a single report: reads afresh each scan that has a `max_age`, or whose trigger holds. */
void sources_read_scans(struct sources *sources);

/* The scan to run next, and the seconds until it is due: 0 if it is, INFINITY if none will be as
 * things are. Of several that are due, it is the one with the oldest reading. */
struct next_scan {
    enum source_id source;
    double wait;
};
struct next_scan sources_next_scan(const struct sources *sources, double interval,
                                   const struct host_state *now);

/* After a change of options: makes every scan that has a `max_age` due. */
void sources_outdate_scans(struct sources *sources);

/* A scan's reading as bytes, and the daemon's taking it over, which fails if they are cut short. */
void source_pack(const struct sources *sources, enum source_id id, struct text *bytes);
bool source_unpack(struct sources *sources, enum source_id id, const struct text *bytes);

/* Drops the reading of a source whose child has failed. */
void source_fail(struct sources *sources, enum source_id id, const char *cause);

/* Adds the samples of the latest readings, with each source's health. */
void sources_export(const struct sources *sources, struct snapshot *snapshot);
