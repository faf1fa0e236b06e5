#include "daemon/serve/rounds.h"

#include "daemon/serve/latest.h"
#include "daemon/settings/checks.h"
#include "lib/child.h"
#include "lib/hash.h"
#include "lib/json.h"
#include "lib/log.h"
#include "probes/results/json.h"

#define FIRST_DELAY 1.0
#define FIRST_RETRY 5.0
#define LONGEST_BACKOFF 8 /* intervals */
#define JITTER 0.1

struct rounds {
    struct daemon *daemon;
    struct round_hooks hooks;
    struct child child;
    bool outdated; /* the running round has the plan from before a reload */
    struct latest latest;
    cJSON *host;
    struct text plan; /* the experiments, cases and backings that the results belong to */

    struct timer timer;
    double interval, due, started, requested; /* seconds; the last three monotonic */
    double retry, backoff;
    size_t turn,
        first_turn; /* how many experiments have had their turn: now, and before this round */
    uint64_t random;

    enum skip skip, last_skip;
    char detail[REASON_SIZE], trouble[REASON_SIZE + 64];
    uint64_t ended, skips[SKIP_COUNT], compact_stalls;
    double stall_seconds;
};

static void start_round(void *data);

static void schedule(struct rounds *rounds, double delay)
{
    rounds->due = rounds->interval > 0 ? monotonic() + delay : NAN;
    if (rounds->interval > 0)
        timer_set(&rounds->timer, rounds->daemon->loop, delay, start_round, rounds);
    else
        timer_cancel(&rounds->timer);
}

static double next_delay(struct rounds *rounds)
{
    double jitter = 1 + JITTER * ((double)random_next(&rounds->random) / 0x1p63 - 1);

    switch (rounds->skip) {
    case SKIP_MEMORY:
    case SKIP_PRESSURE:
    case SKIP_BUSY:
    case SKIP_SHARED_CPU:
        rounds->retry = fmin(fmax(FIRST_RETRY, 2 * rounds->retry), rounds->interval);
        return rounds->retry * jitter;
    case SKIP_STALLS:
        rounds->backoff = fmin(2 * rounds->backoff, LONGEST_BACKOFF);
        break;
    default:
        rounds->backoff = 1;
    }
    rounds->retry = 0;
    return rounds->interval * rounds->backoff * jitter;
}

static void on_message(void *data, const cJSON *message)
{
    struct rounds *rounds = data;
    const cJSON *item = message->child;
    struct result result;

    if (streq(item->string, "result") && !rounds->outdated && !result_from_json(item, &result)) {
        latest_put(&rounds->latest, &result);
    } else if (streq(item->string, "finished")) {
        rounds->turn++;
    } else if (streq(item->string, "stall")) {
        rounds->compact_stalls += (uint64_t)json_get_real(item, "compactions");
        rounds->stall_seconds += json_get_real(item, "seconds");
    } else if (streq(item->string, "skip")) {
        rounds->skip = (enum skip)json_get_real(item, "reason");
        FORMAT(rounds->detail, "%s", json_get_string(item, "detail"));
    } else if (streq(item->string, "host")) {
        cJSON_Delete(rounds->host);
        rounds->host = cJSON_Duplicate(item, true);
    }
}

static void on_end(void *data, enum child_end end, const char *how)
{
    static const enum skip skips[] = {
        [CHILD_FAILED] = SKIP_FAILED, [CHILD_KILLED] = SKIP_KILLED, [CHILD_LATE] = SKIP_DEADLINE
    };
    struct rounds *rounds = data;

    if (end != CHILD_DONE && !rounds->outdated) {
        rounds->skip = skips[end];
        FORMAT(rounds->detail, "%s", how);
    }
    /* An experiment that no round can finish must not keep the others from their turns. */
    if (rounds->turn == rounds->first_turn && (rounds->skip == SKIP_BUDGET || end != CHILD_DONE))
        rounds->turn++;
    rounds->ended++;
    rounds->skips[rounds->skip]++;
    *rounds->trouble = '\0';
    if (rounds->skip)
        FORMAT(rounds->trouble, "the last round was skipped or cut short: %s", rounds->detail);
    if (rounds->skip && rounds->skip != rounds->last_skip)
        log_message(LOG_NOTICE, "round skipped or cut short (%s): %s", skip_names[rounds->skip],
                    rounds->detail);
    rounds->last_skip = rounds->skip;
    if (rounds->hooks.after)
        rounds->hooks.after(rounds->daemon);
    schedule(rounds, rounds->outdated ? FIRST_DELAY : next_delay(rounds));
    rounds->outdated = false;
}

/* The cheapest order: `fault` leaves its buffers to those that can share them, and the others
 * need their own. */
static int stage_of(const struct experiment *experiment)
{
    return experiment->scheduled ? !experiment->faults_first : 2;
}

/* Goes on where the last round stopped, unless that one did them all. */
static void list_in_turn(struct rounds *rounds, struct text *names)
{
    struct bench_request chosen = { 0 };
    const char *order[MAX_EXPERIMENTS];
    char error[REASON_SIZE];
    size_t count = 0;

    choose_experiments(&chosen, rounds->daemon->settings->round_experiments, error);
    for (int stage = 0; stage <= 2; stage++)
        for (size_t i = 0; i < chosen.count; i++)
            if (stage_of(chosen.experiment[i]) == stage)
                order[count++] = chosen.experiment[i]->name;
    if (rounds->turn - rounds->first_turn == count)
        rounds->turn = 0;
    for (size_t i = 0; i < count; i++)
        text_printf(names, "%s,", order[(rounds->turn + i) % count]);
}

static void start_round(void *data)
{
    struct rounds *rounds = data;
    const struct settings *settings = rounds->daemon->settings;
    CLEANUP(text_free) struct text names = { 0 };
    char budget[32], stall_budget[32], how[100];
    int r;

    list_in_turn(rounds, &names);
    FORMAT(budget, "%.3fs", settings->round_budget);
    FORMAT(stall_budget, "%.3fs", settings->round_stall_budget);
    timer_cancel(&rounds->timer);
    if (rounds->hooks.before)
        rounds->hooks.before(rounds->daemon);
    rounds->skip = SKIP_NONE;
    rounds->first_turn = rounds->turn;
    rounds->started = monotonic();
    rounds->due = NAN;
    r = child_start(&rounds->child, rounds->daemon->loop,
                    (const char *[]){ "round", "--bench.experiments", names.data, "--bench.cases",
                                      settings->round_cases, "--backing", settings->round_backing,
                                      "--bench.cpus", settings->round_cpus, "--bench.budget",
                                      budget, "--bench.stall-budget", stall_budget, NULL },
                    settings->round_deadline);
    if (r < 0) {
        FORMAT(how, "it could not start: %s", strerror(-r));
        on_end(rounds, CHILD_FAILED, how);
    }
}

static void apply_settings(struct daemon *daemon)
{
    const struct settings *settings = daemon->settings;
    struct rounds *rounds = daemon->rounds;
    struct text plan = { 0 };
    bool is_new_plan;

    if (!rounds)
        return;
    text_printf(&plan, "%s %s %s", settings->round_experiments, settings->round_cases,
                settings->round_backing);
    is_new_plan = !streq(plan.data, text_string(&rounds->plan));
    text_free(&rounds->plan);
    rounds->plan = plan;

    /* Results that no round will renew would stay for ever. */
    if (is_new_plan && rounds->child.pid) {
        rounds->outdated = true;
        child_kill(&rounds->child);
    }
    if (is_new_plan)
        latest_free(&rounds->latest);
    if (is_new_plan || rounds->interval != settings->round_interval) {
        rounds->interval = settings->round_interval;
        if (!rounds->child.pid)
            schedule(rounds,
                     fmax(FIRST_DELAY, is_new_plan || !rounds->ended
                                           ? 0
                                           : rounds->started + rounds->interval - monotonic()));
    }
}

static int start_rounds(struct daemon *daemon)
{
    struct rounds *rounds;

    if (!root_is_live(&daemon->root))
        return 0;
    rounds = daemon->rounds = check_alloc(malloc(sizeof *rounds));
    *rounds = (struct rounds){ .daemon = daemon,
                               .child = { rounds, on_message, on_end },
                               .requested = -INFINITY,
                               .backoff = 1,
                               .random = (uint64_t)(wall_clock() * 1e6) };
    apply_settings(daemon);
    return 0;
}

static void collect_rounds(struct daemon *daemon, struct snapshot *snapshot, const char *scraper)
{
    struct rounds *rounds = daemon->rounds;

    (void)scraper;
    if (!rounds)
        return;
    latest_collect(&rounds->latest, snapshot);
    snapshot_count(snapshot, M_BENCH_RUNNING, NULL, rounds->child.pid != 0);
    snapshot_real(snapshot, M_BENCH_NEXT, NULL, round(wall_clock() + rounds->due - monotonic()));
    snapshot_count(snapshot, M_BENCH_ROUNDS, NULL, rounds->ended);
    for (enum skip skip = SKIP_NONE + 1; skip < SKIP_COUNT; skip++)
        snapshot_count(snapshot, M_BENCH_SKIPS, LABELS(skip_names[skip]), rounds->skips[skip]);
    snapshot_count(snapshot, M_BENCH_COMPACT_STALLS, NULL, rounds->compact_stalls);
    snapshot_real(snapshot, M_BENCH_STALL_SECONDS, NULL, rounds->stall_seconds);
}

static void stop_rounds(struct daemon *daemon)
{
    struct rounds *rounds = daemon->rounds;

    if (!rounds)
        return;
    child_stop(&rounds->child);
    timer_cancel(&rounds->timer);
    latest_free(&rounds->latest);
    text_free(&rounds->plan);
    cJSON_Delete(rounds->host);
    free(rounds);
    daemon->rounds = NULL;
}

const struct part rounds_part = {
    .start = start_rounds, .collect = collect_rounds, .reload = apply_settings, .stop = stop_rounds
};

const struct results *rounds_results(const struct daemon *daemon)
{
    static const struct results none;

    return daemon->rounds ? &daemon->rounds->latest.results : &none;
}

cJSON *rounds_json(struct daemon *daemon)
{
    const cJSON *host = daemon->rounds ? daemon->rounds->host : NULL;
    cJSON *document =
        results_json(rounds_results(daemon),
                     host ? cJSON_Duplicate(host, true) : host_json(&daemon->root), wall_clock());

    cJSON_AddBoolToObject(document, "running", rounds_running(daemon));
    json_string(document, "reason", rounds_trouble(daemon));
    return document;
}

bool rounds_running(const struct daemon *daemon)
{
    return daemon->rounds && daemon->rounds->child.pid;
}

const char *rounds_trouble(const struct daemon *daemon)
{
    const struct rounds *rounds = daemon->rounds;

    if (!rounds)
        return "a capture cannot be benchmarked";
    return rounds->interval > 0 || rounds->started > 0 ? rounds->trouble : "rounds are off";
}

void rounds_watch(struct daemon *daemon, struct round_hooks hooks)
{
    if (daemon->rounds)
        daemon->rounds->hooks = hooks;
}

int rounds_request(struct daemon *daemon)
{
    struct rounds *rounds = daemon->rounds;

    if (!rounds)
        return -EOPNOTSUPP;
    if (rounds->child.pid)
        return -EBUSY;
    if (monotonic() < rounds->requested + SECONDS_BETWEEN_REQUESTS)
        return -EAGAIN;
    rounds->requested = monotonic();
    start_round(rounds);
    return 0;
}
