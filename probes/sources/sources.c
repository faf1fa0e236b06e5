#include "config.h"

#include "probes/sources/sources.h"

#include <assert.h>

#include "lib/privileges.h"

/* Everything that rules take differences of has the same age, and so shares facts.time. */
#define COUNTERS_AGE 5
#define SETTINGS_AGE 15

#define CAPTURED true
#define NOT_CAPTURED false

#define SOURCE(name, ...) extern const struct collector name##_collector;
#include "probes/sources/sources.def"
#undef SOURCE

const struct source source_table[SOURCE_COUNT] = {
#define SOURCE(name, ...) { #name, &name##_collector, __VA_ARGS__ },
#include "probes/sources/sources.def"
};
_Static_assert(SOURCE_COUNT <= MAX_SOURCES, "a bit and a health record for each source");

void sources_init(struct sources *sources, struct root *root)
{
    *sources = (struct sources){ .root = root };
    facts_init(&sources->facts);
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        sources->state[i].collection =
            (struct collection){ root, &sources->options, &sources->facts };
}

void sources_free(struct sources *sources)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        struct collection *collection = &sources->state[i].collection;

        for (size_t list = 0; list < LENGTH(collection->lists); list++)
            text_free(&collection->lists[list]);
        text_free(&collection->state);
    }
}

bool source_is_enabled(const struct sources *sources, enum source_id id)
{
    return !(sources->disabled & 1U << id);
}

static void forget_record(struct sources *sources, enum source_id id, const struct facts *unknown)
{
    const struct collector *collector = source_table[id].collector;
    struct collection *collection = &sources->state[id].collection;

    memcpy((char *)&sources->facts + collector->record_offset,
           (const char *)unknown + collector->record_offset, collector->record_size);
    for (size_t list = 0; list < LENGTH(collection->lists); list++)
        collection->lists[list].length = 0;
}

static void set_result(struct sources *sources, enum source_id id, int result, const char *cause,
                       double seconds)
{
    struct source_state *state = &sources->state[id];
    const char *name = source_table[id].name;

    if (result < 0) {
        struct facts unknown;

        facts_init(&unknown);
        forget_record(sources, id, &unknown);
        FORMAT(state->cause, "%s", cause);
    }
    if (result != state->result && sources->on_change)
        sources->on_change(name, result < 0 ? cause : NULL);
    state->result = result;
    sources->facts.health[id] = (struct source_health){ name, result < 0, seconds };
}

static void read_source(struct sources *sources, enum source_id id, const struct facts *unknown)
{
    struct collection *collection = &sources->state[id].collection;
    double start = monotonic();
    int r;

    assert(collection->facts == &sources->facts);
    forget_record(sources, id, unknown);
    r = source_table[id].collector->read(collection);
    assert(r <= 0);
    set_result(sources, id, r, sources->root->error, monotonic() - start);
}

cJSON *source_message(const struct sources *sources, enum source_id id)
{
    const struct collector *collector = source_table[id].collector;
    const struct source_state *state = &sources->state[id];
    cJSON *message = check_alloc(cJSON_CreateObject());

    json_count(message, "source", id);
    json_real(message, "seconds", sources->facts.health[id].seconds);
    json_string(message, "failure", state->result < 0 ? state->cause : "");
    json_bytes(message, "record", (const char *)&sources->facts + collector->record_offset,
               collector->record_size);
    json_bytes(message, "list", state->collection.lists[0].data, state->collection.lists[0].length);
    return message;
}

void source_receive(struct sources *sources, const cJSON *message)
{
    CLEANUP(text_free) struct text record = { 0 };
    const char *failure = json_get_string(message, "failure");
    double number = json_get_real(message, "source");
    const struct collector *collector;
    struct collection *collection;
    enum source_id id;

    if (!(number >= 0 && number < SOURCE_COUNT))
        return;
    id = (enum source_id)number;
    collector = source_table[id].collector;
    collection = &sources->state[id].collection;
    json_get_bytes(message, "record", &record);
    if (!collector->link_list || record.length != collector->record_size)
        return;
    memcpy((char *)&sources->facts + collector->record_offset, text_string(&record), record.length);
    json_get_bytes(message, "list", &collection->lists[0]);
    collector->link_list(collection);
    set_result(sources, id, *failure ? -EIO : 0, failure, json_get_real(message, "seconds"));
}

void source_fail(struct sources *sources, enum source_id id, const char *cause)
{
    set_result(sources, id, -ECHILD, cause, NAN);
}

/* A replayed host can be replaced at any time, and a live one cannot. */
static void identify_host(struct sources *sources)
{
    if (!sources->host_known)
        host_read(sources->root, &sources->facts.host);
    sources->host_known = root_is_live(sources->root) && *sources->facts.host.kernel;
}

/* A time of 0 means never. */
static bool is_recent(double time, double oldest, double reuse_after)
{
    return time > 0 && time >= oldest && time > reuse_after;
}

void sources_read(struct sources *sources, unsigned places, double reuse_after)
{
    CLEANUP(names_free) struct names node_ids = { 0 };
    double now = monotonic();
    struct facts unknown;

    facts_init(&unknown);
    if (places & ON_LOOP) {
        identify_host(sources);
        if (!is_recent(sources->facts.time, now - COUNTERS_AGE, reuse_after))
            sources->facts.time = now;
    }
    for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
        const struct source *source = &source_table[id];
        struct source_state *state = &sources->state[id];

        if (!source_is_enabled(sources, id)) {
            forget_record(sources, id, &unknown);
            sources->facts.health[id].name = NULL;
            state->time = 0;
        } else if (source->place & places &&
                   !is_recent(state->time, now - source->max_age, reuse_after)) {
            state->collection.node_ids = &node_ids;
            read_source(sources, id, &unknown);
            state->collection.node_ids = NULL;
            state->time = now;
        }
    }
}

static void add_identity(const struct host *host, struct snapshot *snapshot)
{
    const struct word unknown = { "" };
    struct word page = host->page_size ? show_count(host->page_size) : unknown;
    struct word thp = host->thp_size ? show_count(host->thp_size) : unknown;

    snapshot_count(snapshot, M_BUILD_INFO, LABELS(PACKAGE_VERSION), 1);
    snapshot_count(snapshot, M_HOST_INFO,
                   LABELS(host->kernel, host->cpu_model, page.text, thp.text), 1);
}

void sources_export(const struct sources *sources, struct snapshot *snapshot)
{
    add_identity(&sources->facts.host, snapshot);
    for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
        const struct source_health *health = &sources->facts.health[id];

        if (!health->name)
            continue;
        if (!health->failed)
            source_table[id].collector->add_samples(&sources->state[id].collection, snapshot);
        snapshot_count(snapshot, M_COLLECTOR_SUCCESS, LABELS(health->name), !health->failed);
        snapshot_real(snapshot, M_COLLECTOR_DURATION, LABELS(health->name),
                      round(health->seconds * 1e9) / 1e9);
    }
}

unsigned sources_capabilities(const struct sources *sources)
{
    unsigned capabilities = 0;

    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (source_is_enabled(sources, id))
            capabilities |= source_table[id].capabilities;
    return capabilities;
}
