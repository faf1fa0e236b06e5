#include "daemon/serve/rounds.h"

#include "daemon/serve/latest.h"
#include "daemon/serve/schedule.h"
#include "lib/child.h"
#include "lib/hash.h"
#include "lib/log.h"
#include "probes/measure/json.h"

#define FIRST_DELAY 1.0

/* From these differences on, the last results may not hold any more. */
#define DIFFERENT_LOAD 0.35 /* runnable tasks for each CPU, or so much of the higher figure */
#define DIFFERENT_HUGE_SHARE 0.5

struct rounds {
    struct daemon *daemon;
    struct round_hooks hooks;
    struct latest latest;
    cJSON *host;       /* as the daemon's start or the latest round found it */
    struct text scope; /* the experiments, cases and backings that the results belong to */

    struct schedule schedule;
    struct timer timer;
    double due, started, requested, hurried; /* monotonic seconds */

    struct child child;
    struct round_plan plan;
    struct round_outcome outcome; /* of the running round, or else the last */
    bool outdated;                /* the running round is from before a change of scope */

    /* As they were when experiments last ran. */
    uint64_t policy;
    double load, huge_share;

    double probed_share; /* of the latest faults, by an experiment or by a probe */
    enum skip last_skip;
    char trouble[REASON_SIZE + 64];
    uint64_t ended, skips[SKIP_COUNT];
    struct round_usage usage; /* these three are of the rounds that have ended */
    double cpu_seconds, displaced_cache;
};

static void start_round(void *data);

static void start_in(struct rounds *rounds, double delay)
{
    rounds->due = NAN;
    timer_cancel(&rounds->timer);
    if (rounds->schedule.interval <= 0)
        return;
    log_message(LOG_DEBUG, "the next round is due in %s", show_seconds(delay).text);
    rounds->due = monotonic() + delay;
    timer_set(&rounds->timer, rounds->daemon->loop, delay, start_round, rounds);
}

/* The experiments run again without their rest. */
static void outdate_results(struct rounds *rounds, const char *cause)
{
    log_message(LOG_DEBUG, "the experiments are due again: %s", cause);
    backoff_reset(&rounds->schedule.rests);
}

static void hash_setting(void *hash, const char *name, const char *value)
{
    (void)name;
    *(uint64_t *)hash = hash_bytes(*(uint64_t *)hash, value, strlen(value) + 1);
}

static uint64_t policy_hash(const struct daemon *daemon)
{
    uint64_t hash = 0;

    thp_policy_visit(&daemon->sources.facts.thp, hash_setting, &hash);
    return hash;
}

static double present_load(void)
{
    double averages[2];

    return getloadavg(averages, 2) < 2 ? NAN : averages[1] / (double)sysconf(_SC_NPROCESSORS_ONLN);
}

static void take_result(struct rounds *rounds, const struct result *result)
{
    backoff_compare(&rounds->schedule.rests, latest_find(&rounds->latest, result), result);
    latest_put(&rounds->latest, result);
    if (streq(result->backing, "thp") && !isnan(result->huge_ratio))
        rounds->probed_share = rounds->huge_share = result->huge_ratio;
    *rounds->trouble = '\0'; /* that of an earlier try */
}

static void take_probe(struct rounds *rounds, double share)
{
    rounds->probed_share = share;
    if (fabs(share - rounds->huge_share) >= DIFFERENT_HUGE_SHARE)
        outdate_results(rounds, "another share of faults gets huge pages");
}

static void on_message(void *data, const cJSON *message)
{
    struct rounds *rounds = data;
    const cJSON *item = message->child;
    const char *kind = item && item->string ? item->string : "";
    struct result result;

    if (streq(kind, "result") && !rounds->outdated && !result_from_json(item, &result)) {
        take_result(rounds, &result);
    } else if (streq(kind, "huge_share") && cJSON_IsNumber(item)) {
        take_probe(rounds, item->valuedouble);
    } else if (streq(kind, "finished") && !rounds->outdated && cJSON_IsString(item)) {
        schedule_finished(&rounds->schedule, item->valuestring);
    } else if (streq(kind, "outcome")) {
        rounds->outcome = outcome_from_json(item);
    } else if (streq(kind, "host")) {
        cJSON_Delete(rounds->host);
        rounds->host = cJSON_Duplicate(item, true);
    }
}

static void count_outcome(struct rounds *rounds, const struct round_outcome *outcome)
{
    rounds->ended++;
    rounds->skips[outcome->skip]++;
    rounds->cpu_seconds += outcome->cpu_seconds;
    round_usage_add(&rounds->usage, &outcome->usage, 1);
    if (outcome->took_memory)
        rounds->displaced_cache = outcome->displaced_cache;
    *rounds->trouble = '\0';
    if (outcome->skip) {
        FORMAT(rounds->trouble, "the last round was skipped or cut short: %s", outcome->detail);
        log_message(outcome->skip == rounds->last_skip ? LOG_DEBUG : LOG_NOTICE,
                    "round skipped or cut short (%s): %s", skip_names[outcome->skip],
                    outcome->detail);
    }
    rounds->last_skip = outcome->skip;
}

static void on_end(void *data, enum child_end end, const char *how)
{
    static const enum skip skips[] = {
        [CHILD_FAILED] = SKIP_FAILED, [CHILD_KILLED] = SKIP_KILLED, [CHILD_LATE] = SKIP_DEADLINE
    };
    struct rounds *rounds = data;
    struct round_outcome *outcome = &rounds->outcome;

    if (end != CHILD_DONE && !rounds->outdated) {
        outcome->skip = skips[end];
        FORMAT(outcome->detail, "%s", how);
    }
    count_outcome(rounds, outcome);
    if (rounds->hooks.after)
        rounds->hooks.after(rounds->daemon);
    start_in(rounds, rounds->outdated ? FIRST_DELAY
                                      : schedule_ended(&rounds->schedule, &rounds->plan, outcome));
    rounds->outdated = false;
}

/* The child gets the daemon's own settings, cut down to the plan, through the options table. */
static int start_child(struct rounds *rounds)
{
    struct settings settings = *rounds->daemon->settings;
    CLEANUP(list_free) struct list arguments = { 0 };
    CLEANUP(text_free) struct text names = { 0 }, flags = { 0 };
    char blanks[ROUND_USAGE_ROOM + 1];

    for (size_t i = 0; i < rounds->plan.selection.count; i++)
        text_printf(&names, "%s%s", i ? "," : "", rounds->plan.selection.experiment[i]->name);
    settings.round_probes = !names.length;
    settings.round_experiments = names.data ?: settings.round_experiments;
    settings.round_budget = rounds->plan.budget;
    settings.backing = settings.round_backing;
    log_message(LOG_DEBUG, "a round starts: %s, within %s of CPU time",
                names.data ?: "a few faults", show_seconds(settings.round_budget).text);
    FORMAT(blanks, "%*s", ROUND_USAGE_ROOM, "");
    list_add(&arguments, "round");
    settings_flags(&settings, ROUND, &flags, &arguments);
    list_add(&arguments, blanks);
    return child_start(&rounds->child, rounds->daemon->loop, arguments.item,
                       settings.round_deadline);
}

static void start_round(void *data)
{
    struct rounds *rounds = data;
    const double load = present_load();
    char how[100];
    int r;

    timer_cancel(&rounds->timer);
    if (rounds->hooks.before)
        rounds->hooks.before(rounds->daemon);
    rounds->started = monotonic();
    rounds->due = NAN;
    rounds->outcome = NO_OUTCOME;
    if (fabs(load - rounds->load) >= DIFFERENT_LOAD * fmax(1, fmax(load, rounds->load)))
        outdate_results(rounds, "the load has changed");
    rounds->plan = schedule_plan(&rounds->schedule, rounds->started);
    if (rounds->plan.selection.count)
        rounds->load = load;
    r = start_child(rounds);
    if (r < 0) {
        FORMAT(how, "it could not start: %s", strerror(-r));
        on_end(rounds, CHILD_FAILED, how);
    }
}

static void apply_settings(struct daemon *daemon)
{
    const struct settings *settings = daemon->settings;
    struct rounds *rounds = daemon->rounds;
    struct schedule *schedule = &rounds->schedule;
    double interval = root_is_live(&daemon->root) ? settings->round_interval : 0, delay = 0;
    char error[REASON_SIZE];
    struct text scope = { 0 };
    bool is_new_scope;

    text_printf(&scope, "%s %s %s", settings->round_experiments, settings->round_cases,
                settings->round_backing);
    is_new_scope = !streq(scope.data, text_string(&rounds->scope));
    text_free(&rounds->scope);
    rounds->scope = scope;
    schedule->budget = settings->round_budget;
    schedule->rests.most = settings->round_backoff;
    if (!is_new_scope && schedule->interval == interval)
        return;
    schedule->interval = interval;

    /* Results that no round will renew would stay for ever. */
    if (is_new_scope) {
        schedule->wanted.count = 0;
        selection_add(&schedule->wanted, settings->round_experiments, error);
        schedule_reset(schedule);
        backoff_reset(&schedule->rests);
        latest_free(&rounds->latest);
    } else if (rounds->ended) {
        delay = rounds->started + interval - monotonic();
    }
    if (!rounds->child.pid) {
        start_in(rounds, fmax(FIRST_DELAY, delay));
    } else if (is_new_scope) {
        rounds->outdated = true;
        child_kill(&rounds->child);
    }
}

static int start_rounds(struct daemon *daemon)
{
    struct rounds *rounds = daemon->rounds = check_alloc(malloc(sizeof *rounds));

    *rounds = (struct rounds){ .daemon = daemon,
                               .host = host_json(&daemon->root),
                               .schedule.random = (uint64_t)(wall_clock() * 1e6),
                               .requested = -INFINITY,
                               .hurried = -INFINITY,
                               .child = { rounds, on_message, on_end },
                               .outcome = NO_OUTCOME,
                               .huge_share = NAN,
                               .probed_share = NAN,
                               .displaced_cache = NAN };
    apply_settings(daemon);
    return 0;
}

static void collect_rounds(struct daemon *daemon, struct snapshot *snapshot, const char *scraper)
{
    struct rounds *rounds = daemon->rounds;
    struct round_usage usage = rounds_usage(daemon);

    (void)scraper;
    if (!root_is_live(&daemon->root))
        return;
    latest_collect(&rounds->latest, snapshot);
    snapshot_count(snapshot, M_BENCH_RUNNING, NULL, rounds->child.pid != 0);
    snapshot_real(snapshot, M_BENCH_NEXT, NULL, round(wall_clock() + rounds->due - monotonic()));
    snapshot_count(snapshot, M_BENCH_ROUNDS, NULL, rounds->ended);
    for (enum skip skip = SKIP_NONE + 1; skip < SKIP_COUNT; skip++)
        snapshot_count(snapshot, M_BENCH_SKIPS, LABELS(skip_names[skip]), rounds->skips[skip]);
    snapshot_real(snapshot, M_BENCH_COMPACT_STALLS, NULL, usage.compact_stalls);
    snapshot_real(snapshot, M_BENCH_STALL_SECONDS, NULL, usage.stall_seconds);
    snapshot_real(snapshot, M_BENCH_CPU_SECONDS, NULL, round(1e3 * rounds->cpu_seconds) / 1e3);
    snapshot_real(snapshot, M_BENCH_HUGE_SHARE, NULL, round(100 * rounds->probed_share) / 100);
    snapshot_real(snapshot, M_BENCH_DISPLACED, NULL, rounds->displaced_cache);
}

static void stop_rounds(struct daemon *daemon)
{
    struct rounds *rounds = daemon->rounds;

    child_stop(&rounds->child);
    timer_cancel(&rounds->timer);
    latest_free(&rounds->latest);
    text_free(&rounds->scope);
    cJSON_Delete(rounds->host);
    free(rounds);
    daemon->rounds = NULL;
}

const struct part rounds_part = {
    .start = start_rounds, .collect = collect_rounds, .reload = apply_settings, .stop = stop_rounds
};

const struct results *rounds_results(const struct daemon *daemon)
{
    return &daemon->rounds->latest.results;
}

cJSON *rounds_json(struct daemon *daemon)
{
    cJSON *document = results_json(rounds_results(daemon),
                                   cJSON_Duplicate(daemon->rounds->host, true), wall_clock());

    cJSON_AddBoolToObject(document, "running", rounds_running(daemon));
    json_string(document, "reason", rounds_trouble(daemon));
    return document;
}

bool rounds_running(const struct daemon *daemon)
{
    return daemon->rounds->child.pid;
}

const struct round_outcome *rounds_last(const struct daemon *daemon)
{
    return &daemon->rounds->outcome;
}

struct round_usage rounds_usage(const struct daemon *daemon)
{
    struct round_usage usage = { 0 };

    if (rounds_running(daemon))
        usage = daemon->rounds->outcome.usage;
    round_usage_add(&usage, &daemon->rounds->usage, 1);
    return usage;
}

const char *rounds_trouble(const struct daemon *daemon)
{
    const struct rounds *rounds = daemon->rounds;

    if (!root_is_live(&daemon->root))
        return "a capture cannot be benchmarked";
    return rounds->schedule.interval > 0 || rounds->started > 0 ? rounds->trouble
                                                                : "rounds are off";
}

void rounds_watch(struct daemon *daemon, struct round_hooks hooks)
{
    daemon->rounds->hooks = hooks;
}

int rounds_request(struct daemon *daemon)
{
    struct rounds *rounds = daemon->rounds;

    if (!root_is_live(&daemon->root))
        return -EOPNOTSUPP;
    if (rounds->child.pid)
        return -EBUSY;
    if (monotonic() < rounds->requested + SECONDS_BETWEEN_REQUESTS)
        return -EAGAIN;
    rounds->requested = monotonic();
    schedule_reset(&rounds->schedule);
    backoff_reset(&rounds->schedule.rests);
    start_round(rounds);
    return 0;
}

/* Something that flips a setting back and forth gets one early round in an interval.
 */
void rounds_note_policy(struct daemon *daemon)
{
    struct rounds *rounds = daemon->rounds;
    const uint64_t policy = policy_hash(daemon);

    if (rounds->policy && policy != rounds->policy && rounds->started > 0) {
        outdate_results(rounds, "the THP policy has changed");
        if (!rounds->child.pid && monotonic() >= rounds->hurried + rounds->schedule.interval) {
            rounds->hurried = monotonic();
            schedule_reset(&rounds->schedule);
            start_in(rounds, FIRST_DELAY);
        }
    }
    rounds->policy = policy;
}
