#include "probes/sources/sources.h"

#include "lib/log.h"
#include "lib/privileges.h"
#include "lib/version.h"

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
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        sources->state[i].collection =
            (struct collection){ root, &sources->options, &sources->facts };
        sources->state[i].succeeded = NAN;
    }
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
    if (!*unknown.thp.directory)
        facts_init(&unknown);
    memcpy((char *)&sources->facts + collector->record_offset,
           (char *)&unknown + collector->record_offset, collector->record_size);
    snapshot_clear(&collection->samples);
    collection->lists[0].length = collection->lists[1].length = 0;
    sources->facts.health[id] = (struct source_health){ 0 };
    sources->state[id].succeeded = NAN;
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
    bool is_absent = result == -ENOENT || result == -EOPNOTSUPP || result == -ESRCH;
    bool lacks_capability =
        source_table[id].capabilities && (result == -EACCES || result == -EPERM);
    bool was_expected = sources->state[id].has_worked;

    if (result == 0)
        return false;
    return !(is_absent || lacks_capability) || was_expected || must_exist(sources->root, id);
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
    state->last.time = monotonic();
    state->last.seconds = seconds;
    state->last.was_cut_short = result == -ECHILD;
    state->succeeded = result == 0 ? floor(wall_clock()) : NAN;
    state->has_worked |= result == 0;
    sources->facts.health[id] = (struct source_health){ source->name, state->cause, result < 0,
                                                        is_lost(sources, id, result) };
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

/* The files that are read as ROOT_SETTING follow the same rule as a row of settings. */
static void renew_settings(struct sources *sources, bool may_reuse, double now)
{
    static const struct due_rule rule = { .max_age = SETTINGS_AGE };
    const struct last_reading last = { .time = sources->facts.settings_time };

    if (may_reuse && !is_due(&rule, 1, &last, NULL, now))
        return;
    root_forget_settings(sources->root);
    sources->facts.settings_time = now;
}

static void turn_off(struct sources *sources, enum source_id id)
{
    forget_reading(sources, id);
    sources->state[id].last.time = 0;
    sources->state[id].has_worked = false;
    sources->facts.health[id].off = true;
}

static bool has_expired(const struct sources *sources, enum source_id id, double now)
{
    double expiry = source_table[id].due.expiry, time = sources->state[id].last.time;

    return expiry > 0 && time != 0 && now - time >= expiry;
}

void sources_read(struct sources *sources, unsigned places, enum freshness freshness)
{
    struct facts *facts = &sources->facts;
    bool may_reuse = freshness == REUSE_SETTINGS && root_is_live(sources->root);
    const struct host_state host = host_state_of(facts, false);
    double now = monotonic();

    renew_settings(sources, may_reuse, now);
    if (places & ON_LOOP) {
        facts->time = now;
        /* A replayed host can be replaced at any time, and a live one cannot. */
        if (!root_is_live(sources->root) || !*facts->host.kernel)
            host_read(sources->root, &facts->host);
    }
    for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
        const struct source *source = &source_table[id];
        const struct last_reading *last = &sources->state[id].last;

        if (!source_is_enabled(sources, id))
            turn_off(sources, id);
        else if (source->place & places &&
                 (!may_reuse || is_due(&source->due, 1, last, &host, now)))
            source_read(sources, id);
        else if (has_expired(sources, id, now))
            forget_reading(sources, id);
    }
}

void sources_start_watching(struct sources *sources)
{
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        sources->state[id].last.host = host_state_of(&sources->facts, false);
}

void sources_outdate_scans(struct sources *sources)
{
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (source_is_scan(id) && isfinite(source_table[id].due.max_age))
            sources->state[id].last.time = 0;
}

void sources_read_scans(struct sources *sources)
{
    const struct host_state host = host_state_of(&sources->facts, false);

    sources_outdate_scans(sources);
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (source_is_scan(id) &&
            is_due(&source_table[id].due, 1, &sources->state[id].last, &host, monotonic()))
            source_read(sources, id);
}

struct next_scan sources_next_scan(const struct sources *sources, double interval,
                                   const struct host_state *now)
{
    struct next_scan next = { .wait = INFINITY };
    double time = monotonic();

    for (enum source_id id = 0; id < SOURCE_COUNT; id++) {
        const struct due_rule *rule = &source_table[id].due;
        const struct last_reading *last = &sources->state[id].last;
        bool is_older = last->time < sources->state[next.source].last.time;
        double wait = 0;

        if (!source_is_scan(id) || !source_is_enabled(sources, id))
            continue;
        if (sources->state[id].result == -EPERM && isinf(rule->max_age))
            continue; /* a capability that is missing stays missing */
        if (!is_due(rule, interval, last, now, time))
            wait = due_time(rule, interval, last, now) - time;
        if (wait < next.wait || (wait == next.wait && is_older))
            next = (struct next_scan){ id, wait };
    }
    return next;
}

/* The source's record follows it, and then its list. */
struct packed_reading {
    int result;
    double seconds;
    char cause[sizeof((struct source_state *)NULL)->cause];
    size_t list_size;
};

void source_pack(const struct sources *sources, enum source_id id, struct text *bytes)
{
    const struct collector *collector = source_table[id].collector;
    const struct source_state *state = &sources->state[id];
    const struct text *list = &state->collection.lists[0];
    struct packed_reading head = { .result = state->result,
                                   .seconds = state->last.seconds,
                                   .list_size = list->length };

    FORMAT(head.cause, "%s", state->cause);
    text_add(bytes, (const char *)&head, sizeof head);
    text_add(bytes, (const char *)&sources->facts + collector->record_offset,
             collector->record_size);
    text_add(bytes, text_string(list), list->length);
}

bool source_unpack(struct sources *sources, enum source_id id, const struct text *bytes)
{
    const struct collector *collector = source_table[id].collector;
    struct packed_reading head;
    const size_t list_start = sizeof head + collector->record_size;

    if (bytes->length < list_start)
        return false;
    memcpy(&head, bytes->data, sizeof head);
    if (head.result > 0 || head.list_size != bytes->length - list_start)
        return false;
    head.cause[sizeof head.cause - 1] = '\0';
    forget_reading(sources, id);
    memcpy((char *)&sources->facts + collector->record_offset, bytes->data + sizeof head,
           collector->record_size);
    text_add(&sources->state[id].collection.lists[0], bytes->data + list_start, head.list_size);
    end_reading(sources, id, head.result, head.cause, head.seconds);
    return true;
}

void source_fail(struct sources *sources, enum source_id id, const char *cause)
{
    end_reading(sources, id, -ECHILD, cause, NAN);
}

void sources_export(const struct sources *sources, struct snapshot *snapshot)
{
    const struct host *host = &sources->facts.host;
    struct word page = show_count(host->page_size), thp = show_count(host->thp_size);

    snapshot_count(snapshot, M_BUILD_INFO, LABELS(thpmon_version, thpmon_commit), 1);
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
                      round(state->last.seconds * 1e9) / 1e9);
    }
}
