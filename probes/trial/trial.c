#include "probes/trial/trial.h"

#include "lib/hash.h"
#include "probes/measure/stopping.h"
#include "probes/trial/marks.h"
#include "probes/trial/move.h"
#include "probes/trial/work.h"

#define TURNS_IN_BUDGET 100
#define SHORTEST_TURN 0.05 /* seconds */
#define SETTLING 0.2       /* of a turn, before it: caches refill and queues drain */
#define FORK_POLL_INTERVAL 0.05

/* A child that is older, in seconds, is taken for a worker that stays, and not for a snapshot. */
#define OLDEST_SNAPSHOT (30 * 60)

struct trial_state {
    struct trial *trial;
    struct mover mover;
    struct trial_marks marks;
    struct thread_times threads;
    double start, risk;
    double last_count;
    enum trial_backing backing; /* TRIAL_BACKINGS while the pages are as they were found */
    bool has_collapsed;
    double pair_seconds; /* the mean of the pairs so far, or what an unfinished one took */
};

static bool has_young_child(struct root *root, pid_t parent)
{
    CLEANUP(process_list_free) struct process_list all = { 0 };
    const double now = clock_seconds(CLOCK_BOOTTIME), tick = 1 / (double)sysconf(_SC_CLK_TCK);

    process_list_read(root, NULL, &all);
    for (size_t i = 0; i < all.count; i++)
        if (all.process[i].parent == parent &&
            now - (double)all.process[i].started * tick < OLDEST_SNAPSHOT)
            return true;
    return false;
}

static bool is_mostly_forked(const struct trial_plan *plan)
{
    double own = 0;

    for (size_t i = 0; i < plan->block_count; i++)
        own += (double)plan->block[i].resident;
    return plan->forked_block.address && plan->left[LEFT_FORKED] > own / 4;
}

/* A service may be taking a snapshot just now. That gets a quarter of the budget to end. */
static bool gather_between_forks(struct trial *trial, const struct process_list *processes,
                                 char *error)
{
    const double deadline = monotonic() + trial->budget / 4;
    struct trial_plan *plan = &trial->plan;

    while (plan_gather(plan, processes, error)) {
        const struct process *forked = &plan->member[plan->forked_block.member].process;

        if (!is_mostly_forked(plan) || monotonic() > deadline)
            return true;
        if (block_is_shared(plan, &plan->forked_block) &&
            !has_young_child(plan->root, forked->pid) &&
            !has_young_child(plan->root, forked->parent))
            return true;
        while (monotonic() < deadline && block_is_shared(plan, &plan->forked_block)) {
            trial->progress("Waiting for its child to end");
            usleep((useconds_t)(FORK_POLL_INTERVAL * 1e6));
        }
    }
    return false;
}

bool trial_prepare(struct trial *trial, const struct process_list *processes,
                   char error[REASON_SIZE])
{
    struct trial_plan *plan = &trial->plan;

    if (!plan_open(plan, trial->root, trial->ignores_policy, error) ||
        !gather_between_forks(trial, processes, error) ||
        !watch_admit(&trial->watch, plan, error) ||
        !plan_choose(plan, watch_most_filled(&trial->watch), error))
        return false;
    trial->switch_seconds = 2 * plan->rehearsal.step * (double)plan->block_count;
    trial->turn_seconds = fmax(SHORTEST_TURN, trial->budget / TURNS_IN_BUDGET);
    return true;
}

bool trial_try_counter(struct trial *trial, char error[REASON_SIZE])
{
    double start = monotonic(), value;

    if (*trial->counter &&
        !counter_read("--counter", trial->counter, trial->interrupted, &value, error))
        return false;
    /* Nobody knows at which moment of its run the command took its number. */
    trial->turn_seconds =
        fmax(trial->turn_seconds, fmin(10 * (monotonic() - start), trial->budget / 30));
    start = monotonic();
    if (*trial->latency &&
        !counter_read("--latency", trial->latency, trial->interrupted, &value, error))
        return false;
    trial->latency_seconds = *trial->latency ? monotonic() - start : 0;
    return true;
}

struct work_reading {
    struct cpu_reading cpu;
    double count;
};

static bool read_work(struct trial_state *state, struct work_reading *reading)
{
    struct trial *trial = state->trial;

    reading->count = NAN;
    if (*trial->counter && !counter_read("--counter", trial->counter, trial->interrupted,
                                         &reading->count, trial->stopped))
        return *trial->interrupted ? set_error(trial->stopped, "interrupted") : false;
    /* A command spends most of its time starting, so its number is nearest to its end. */
    reading->cpu = cpu_read(&trial->plan);
    if (reading->count < state->last_count)
        return set_error(trial->stopped, "--counter must only rise, but fell from %s to %s",
                         show_real(state->last_count).text, show_real(reading->count).text);
    state->last_count = reading->count;
    return true;
}

static bool read_latency(struct trial *trial, double *latency)
{
    *latency = NAN;
    if (!*trial->latency ||
        counter_read("--latency", trial->latency, trial->interrupted, latency, trial->stopped))
        return true;
    return *trial->interrupted ? set_error(trial->stopped, "interrupted") : false;
}

static bool wait_for(struct trial_state *state, double seconds)
{
    for (double end = monotonic() + seconds;
         move_may_go_on(&state->mover, state->trial->stopped);) {
        double left = end - monotonic();

        if (left <= 0)
            return true;
        usleep((useconds_t)(fmin(left, 0.1) * 1e6));
    }
    return false;
}

static void describe(const struct trial_state *state, const char *doing, char *line, size_t size)
{
    const struct trial *trial = state->trial;
    double speedup = trial->outcome.result[ON_THP].speedup.estimate;
    struct word so_far = { "" };

    if (trial->turns.count && isfinite(speedup))
        FORMAT(so_far.text, ", %.2fx so far", speedup);
    snprintf(line, size, "%.0f of at most %.0f s, pair %zu%s: %s", monotonic() - state->start,
             trial->budget, trial->turns.count + 1, so_far.text, doing);
}

/* A turn in which a process ended has no CPU time that could be compared: it gets NAN. */
static bool take_turn(struct trial_state *state, struct turn *turn)
{
    static const char *const doing[] = { "on base pages", "on huge pages", "as it was found" };
    struct trial *trial = state->trial;
    struct work_reading before, after;
    double latency;
    char line[160];

    describe(state, doing[trial->is_control ? TRIAL_BACKINGS : state->backing], line, sizeof line);
    trial->progress(line);
    if (!wait_for(state, SETTLING * trial->turn_seconds) || !read_work(state, &before) ||
        !wait_for(state, trial->turn_seconds - trial->latency_seconds) ||
        !read_latency(trial, &latency) || !read_work(state, &after))
        return false;
    if (!plan_survey(&trial->plan))
        return set_error(trial->stopped, "the service has ended");
    *turn = (struct turn){
        .seconds = after.cpu.time - before.cpu.time,
        .cpu_seconds = after.cpu.processes == before.cpu.processes
                           ? after.cpu.seconds - before.cpu.seconds
                           : NAN,
        .work = after.count - before.count,
        .latency = latency,
        .huge_ratio = fmin(1, trial->plan.huge / trial->plan.memory),
        .memory = trial->plan.memory,
    };
    return true;
}

/* Also where the backing stays the same: khugepaged and the service move pages too. */
static bool switch_to(struct trial_state *state, enum trial_backing backing)
{
    struct trial *trial = state->trial;
    char line[160];

    state->backing = backing;
    state->has_collapsed |= backing == ON_THP;
    describe(state, backing == ON_THP ? "collapsing" : "splitting", line, sizeof line);
    marks_renew(&state->marks);
    return trial->is_control || move_all(&state->mover, backing == ON_THP,
                                         state->start + trial->budget, line, trial->stopped);
}

/* Returns false if the budget ends first. */
static bool wait_for_child(struct trial_state *state)
{
    struct trial *trial = state->trial;
    const double start = monotonic(), before = trial->forked_seconds;
    char line[160];

    for (size_t i = 0; i < trial->plan.block_count; i++)
        trial->plan.block[i].is_proven = false;
    while (plan_is_forked(&trial->plan)) {
        describe(state, "waiting for its child to end", line, sizeof line);
        trial->progress(line);
        if (monotonic() > state->start + trial->budget || !wait_for(state, FORK_POLL_INTERVAL))
            return false;
        trial->forked_seconds = before + monotonic() - start;
    }
    return true;
}

/* Shared pages cannot be moved, and a child competes with the service. So a switch or a turn that
 * ends in a fork is made again once the child has ended. */
static bool take_turn_on(struct trial_state *state, enum trial_backing backing, struct turn *turn)
{
    struct trial_plan *plan = &state->trial->plan;

    do {
        if (!switch_to(state, backing))
            return false;
        if (plan_is_forked(plan))
            continue;
        if (!take_turn(state, turn))
            return false;
        if (!plan_is_forked(plan))
            return true;
    } while (wait_for_child(state));
    return false;
}

static bool take_pair(struct trial_state *state, bool thp_first)
{
    struct turns *turns = &state->trial->turns;
    struct turn_pair pair;

    for (int i = 0; i < TRIAL_BACKINGS; i++) {
        enum trial_backing backing = (i == 0) == thp_first ? ON_THP : ON_BASE;

        if (backing == ON_BASE)
            pair.was_split = state->has_collapsed;
        if (!take_turn_on(state, backing, &pair.turn[backing]))
            return false;
    }
    if (!isnan(pair.turn[ON_BASE].cpu_seconds + pair.turn[ON_THP].cpu_seconds))
        *APPEND(turns->pair, turns->count) = pair;
    return true;
}

static void judge(struct trial_state *state, double risk)
{
    turns_judge(&state->trial->turns, state->trial->name, risk, &state->trial->outcome);
}

static void check_saturation(struct trial_state *state)
{
    CLEANUP(thread_times_free) struct thread_times now;

    thread_times_read(&now, state->trial->root, &state->trial->plan);
    state->trial->turns.is_saturated |= threads_are_saturated(&state->threads, &now);
}

static void take_pairs(struct trial_state *state)
{
    struct trial *trial = state->trial;
    uint64_t random = hash_mix((uint64_t)(wall_clock() * 1e6));
    double first = monotonic();

    for (size_t taken = 1;; taken++) {
        bool finished = take_pair(state, random_next(&random) & 1);
        double risk = stopping_risk(trial->turns.count);

        state->pair_seconds = (monotonic() - first) / (double)taken;
        if (!finished)
            return;
        judge(state, risk > 0 ? risk : state->risk);
        if (risk > 0 && outcome_is_settled(&trial->outcome)) {
            state->risk = risk;
            return;
        }
        if (monotonic() + state->pair_seconds - trial->forked_seconds / (double)taken >
            state->start + trial->budget)
            return;
    }
}

static bool take_found_turns(struct trial_state *state)
{
    struct turns *turns = &state->trial->turns;

    thread_times_read(&state->threads, state->trial->root, &state->trial->plan);
    for (size_t i = 0; i < FOUND_TURNS; i++) {
        if (i && monotonic() - state->start > state->trial->budget / 5)
            break;
        if (!take_turn(state, &turns->found[turns->found_count]))
            return false;
        turns->found_count += !plan_is_forked(&state->trial->plan);
    }
    check_saturation(state);
    return true;
}

static double guess_budget(const struct trial_state *state)
{
    double pairs = stopping_pairs_needed(state->trial->outcome.result[ON_THP].speedup,
                                         state->trial->turns.count);

    return ceil(fmax(2 * state->trial->budget, pairs * state->pair_seconds));
}

void trial_run(struct trial *trial)
{
    struct trial_plan *plan = &trial->plan;
    struct trial_state state = { .trial = trial,
                                 .mover = { plan, &trial->watch, trial->interrupted,
                                            trial->max_pause, trial->progress },
                                 .start = monotonic(),
                                 .risk = stopping_last_risk(),
                                 .backing = TRIAL_BACKINGS };
    double forced_huge = plan->forced_huge;

    trial->turns = (struct turns){
        .has_counter = *trial->counter,
        .has_latency = *trial->latency,
        .is_control = trial->is_control,
        .found_on_base = plan->movable_huge < LEAST_MOVED * plan->movable,
        .planned_ratio = fmin(1, (plan->movable + plan->added) / (plan->memory + plan->added)),
        .memory = { [ON_BASE] = plan->memory - plan->thp_zeroes,
                    [ON_THP] = plan->memory + plan->holes },
    };
    trial->memory_found = plan->memory;
    trial->huge_found = plan->huge;
    if (!trial->is_control)
        marks_make(&state.marks, plan, &trial->watch);
    if (take_found_turns(&state)) {
        forced_huge = plan->forced_huge;
        take_pairs(&state);
    }
    trial->traces = restore_blocks(&state.mover, forced_huge, trial->gives_up);
    trial->memory_left = plan_survey(plan) ? plan->memory : NAN;
    trial->huge_left = isnan(trial->memory_left) ? NAN : plan->huge;
    marks_free(&state.marks);
    trial->longest_pause = state.mover.longest_pause;
    trial->seconds = monotonic() - state.start;

    check_saturation(&state);
    thread_times_free(&state.threads);
    judge(&state, state.risk);
    trial->needed_budget =
        trial->outcome.wants_time && !*trial->stopped ? guess_budget(&state) : NAN;
}

void trial_free(struct trial *trial)
{
    plan_free(&trial->plan);
    watch_free(&trial->watch);
    free(trial->turns.pair);
}
