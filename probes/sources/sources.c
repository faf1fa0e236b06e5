#include "config.h"

#include "probes/sources/sources.h"

#include "lib/log.h"
#include "lib/privileges.h"

#define NOTABLE_FAILURES 20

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

        snapshot_free(&collection->samples);
        text_free(&collection->lists[0]);
        text_free(&collection->lists[1]);
        free(collection->state);
    }
}

static void forget_reading(struct sources *sources, enum source_id id)
{
    const struct collector *collector = source_table[id].collector;
    struct collection *collection = &sources->state[id].collection;
    static struct facts unknown;

    assert(collection->facts == &sources->facts);
    if (!unknown.thp.directory)
        facts_init(&unknown);
    memcpy((char *)&sources->facts + collector->record_offset,
           (char *)&unknown + collector->record_offset, collector->record_size);
    snapshot_clear(&collection->samples);
    collection->lists[0].length = collection->lists[1].length = 0;
    sources->facts.health[id] = (struct source_health){ 0 };
}

/* Every procfs has these two, and so has every capture. A sosreport may hold only one of them, or
 * only a part of sysfs. */
static bool must_exist(struct root *root, enum source_id id)
{
    if (id != SOURCE_vmstat && id != SOURCE_meminfo)
        return false;
    return root_is_live(root) || root_has(root, CAPTURE_MANIFEST) ||
           (root_has(root, "proc/") && !root_has(root, "proc/vmstat") &&
            !root_has(root, "proc/meminfo"));
}

static bool is_lost(struct sources *sources, enum source_id id, int result)
{
    bool absent = result == -ENOENT || result == -EOPNOTSUPP || result == -ESRCH;

    return result < 0 &&
           (!absent || sources->state[id].has_worked || must_exist(sources->root, id));
}

static void end_reading(struct sources *sources, enum source_id id, int result, const char *cause,
                        double seconds)
{
    const struct source *source = &source_table[id];
    struct source_state *state = &sources->state[id];

    assert(result <= 0 && (source->place == ON_LOOP || source->collector->finish));
    if (result < 0)
        forget_reading(sources, id);
    else if (source->place != ON_LOOP)
        source->collector->finish(&state->collection);
    if (sources->logs_changes && result != state->result)
        log_message(LOG_NOTICE, "collector %s %s%s", source->name,
                    result < 0 ? "is left out: " : "works again", result < 0 ? cause : "");
    FORMAT(state->cause, "%s", result < 0 ? cause : "");
    state->result = result;
    state->seconds = seconds;
    state->has_worked |= result == 0;
    sources->facts.health[id] = (struct source_health){ source->name, state->cause, result < 0,
                                                        is_lost(sources, id, result) };
}

/* It is renewed a little early, so that the usual intervals between readings do not overshoot. */
static bool is_recent(double time, double max_age, double now)
{
    return time > 0 && now - time < 0.95 * max_age;
}

void source_read(struct sources *sources, enum source_id id)
{
    double start = monotonic();
    int r;

    if (!source_is_enabled(sources, id))
        return;
    forget_reading(sources, id);
    r = source_table[id].collector->read(&sources->state[id].collection);
    end_reading(sources, id, r, sources->root->error, monotonic() - start);
}

void sources_read(struct sources *sources, unsigned places, enum freshness freshness)
{
    struct facts *facts = &sources->facts;
    bool reuses = freshness == REUSE_SETTINGS && root_is_live(sources->root);
    double now = monotonic();

    if (!reuses || !is_recent(facts->settings_time, SETTINGS_AGE, now)) {
        root_forget_settings(sources->root);
        facts->settings_time = now;
    }
    if (places & ON_LOOP) {
        facts->time = now;
        /* A replayed host can be replaced at any time, and a live one cannot. */
        if (!root_is_live(sources->root) || !*facts->host.kernel)
            host_read(sources->root, &facts->host);
    }
    for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
        const struct source *source = &source_table[id];
        struct source_state *state = &sources->state[id];

        if (!source_is_enabled(sources, id)) {
            forget_reading(sources, id);
            state->time = 0;
            state->has_worked = false;
            facts->health[id].off = true;
        } else if (source->place & places &&
                   !(reuses && is_recent(state->time, source->max_age, now))) {
            source_read(sources, id);
            state->time = now;
        }
    }
}

uint32_t sources_wanted(const struct facts *facts, const struct vmstat *before)
{
    const struct vmstat *now = &facts->vmstat;
    double failures = or_zero(now->compact_fail) - or_zero(before->compact_fail) +
                      or_zero(now->thp_fault_fallback) - or_zero(before->thp_fault_fallback);
    uint32_t wanted = UINT32_MAX;

    if (failures < NOTABLE_FAILURES)
        wanted &= ~(1U << SOURCE_blockers);
    if (!(now->oom_kill > or_zero(before->oom_kill)))
        wanted &= ~(1U << SOURCE_oom_log);
    return wanted;
}

cJSON *source_message(const struct sources *sources, enum source_id id)
{
    const struct collector *collector = source_table[id].collector;
    const struct source_state *state = &sources->state[id];
    cJSON *message = check_alloc(cJSON_CreateObject());

    json_count(message, "source", id);
    json_real(message, "seconds", state->seconds);
    json_string(message, "failure", state->cause);
    json_count(message, "error", (uint64_t)-state->result);
    json_bytes(message, "record", (const char *)&sources->facts + collector->record_offset,
               collector->record_size);
    json_bytes(message, "list", state->collection.lists[0].data, state->collection.lists[0].length);
    return message;
}

void source_receive(struct sources *sources, const cJSON *message)
{
    CLEANUP(text_free) struct text record = { 0 };
    const char *failure = json_get_string(message, "failure");
    double number = json_get_real(message, "source"), error = json_get_real(message, "error");
    enum source_id id =
        number >= 0 && number < (int)SOURCE_COUNT ? (enum source_id)number : SOURCE_COUNT;

    json_get_bytes(message, "record", &record);
    if (id == SOURCE_COUNT || source_table[id].place == ON_LOOP ||
        record.length != source_table[id].collector->record_size)
        return;
    forget_reading(sources, id);
    memcpy((char *)&sources->facts + source_table[id].collector->record_offset,
           text_string(&record), record.length);
    json_get_bytes(message, "list", &sources->state[id].collection.lists[0]);
    if (!(error >= 1 && error <= INT_MAX))
        error = *failure ? EIO : 0;
    end_reading(sources, id, -(int)error, failure, json_get_real(message, "seconds"));
}

void source_fail(struct sources *sources, enum source_id id, const char *cause)
{
    end_reading(sources, id, -ECHILD, cause, NAN);
}

void sources_export(const struct sources *sources, struct snapshot *snapshot)
{
    const struct host *host = &sources->facts.host;
    struct word page = show_count(host->page_size), thp = show_count(host->thp_size);

    snapshot_count(snapshot, M_BUILD_INFO, LABELS(PACKAGE_VERSION), 1);
    snapshot_count(snapshot, M_HOST_INFO,
                   LABELS(host->kernel, host->cpu_model, host->page_size ? page.text : "",
                          host->thp_size ? thp.text : ""),
                   1);
    for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
        const struct source_state *state = &sources->state[id];
        const char *name = sources->facts.health[id].name;

        if (!name)
            continue;
        snapshot_append(snapshot, &state->collection.samples);
        snapshot_count(snapshot, M_COLLECTOR_SUCCESS, LABELS(name), state->result == 0);
        snapshot_real(snapshot, M_COLLECTOR_DURATION, LABELS(name),
                      round(state->seconds * 1e9) / 1e9);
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
