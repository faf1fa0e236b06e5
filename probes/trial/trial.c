#include "probes/trial/trial.h"

#include "lib/hash.h"
#include "probes/measure/stopping.h"
#include "probes/trial/work.h"

#define TURNS_IN_BUDGET 100
#define SHORTEST_TURN 0.05 /* seconds */
#define SETTLING 0.2       /* of a turn, before it: caches refill and queues drain */

struct trial_state {
    struct trial *trial;
    struct mover mover;
    struct thread_times threads;
    double start, risk;
    double last_count;
    enum trial_side side; /* SIDE_COUNT while the pages are as they were found */
    bool has_collapsed;
    double pair_seconds; /* the mean of the pairs so far, or what an unfinished one took */
};

bool trial_prepare(struct trial *trial, const struct process_list *processes,
                   char error[REASON_SIZE])
{
    struct trial_plan *plan = &trial->plan;

    if (!plan_make(plan, trial->root, processes, trial->ignores_policy, error))
        return false;
    trial->switch_seconds = 2 * plan->rehearsal.step * (double)plan->blocks;
    trial->turn_seconds = fmax(SHORTEST_TURN, trial->budget / TURNS_IN_BUDGET);
    return watch_admit(&trial->watch, trial->root, plan, error);
}

bool trial_try_counter(struct trial *trial, char error[REASON_SIZE])
{
    double start = monotonic(), value;

    if (*trial->counter && !counter_read(trial->counter, trial->interrupted, &value, error))
        return false;
    /* Nobody knows at which moment of its run the command took its number. */
    trial->turn_seconds =
        fmax(trial->turn_seconds, fmin(10 * (monotonic() - start), trial->budget / 30));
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
    if (*trial->counter &&
        !counter_read(trial->counter, trial->interrupted, &reading->count, trial->stopped))
        return *trial->interrupted ? set_error(trial->stopped, "interrupted") : false;
    /* A command spends most of its time starting, so its number is nearest to its end. */
    reading->cpu = cpu_read(&trial->plan);
    if (reading->count < state->last_count)
        return set_error(trial->stopped, "--counter must only rise, but fell from %s to %s",
                         show_real(state->last_count).text, show_real(reading->count).text);
    state->last_count = reading->count;
    return true;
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
    char line[160];

    describe(state, doing[trial->is_control ? SIDE_COUNT : state->side], line, sizeof line);
    trial->progress(line);
    if (!wait_for(state, SETTLING * trial->turn_seconds) || !read_work(state, &before) ||
        !wait_for(state, trial->turn_seconds) || !read_work(state, &after))
        return false;
    if (!plan_look(&trial->plan, trial->root))
        return set_error(trial->stopped, "the service has ended");
    *turn = (struct turn){
        .seconds = after.cpu.time - before.cpu.time,
        .cpu_seconds = after.cpu.processes == before.cpu.processes
                           ? after.cpu.seconds - before.cpu.seconds
                           : NAN,
        .work = after.count - before.count,
        .huge_ratio = fmin(1, trial->plan.huge / trial->plan.memory),
        .memory = trial->plan.memory,
    };
    return true;
}

/* Also where the side stays the same: khugepaged and the service move pages too. */
static bool switch_to(struct trial_state *state, enum trial_side side)
{
    struct trial *trial = state->trial;
    char line[160];

    state->side = side;
    state->has_collapsed |= side == ON_THP;
    describe(state, side == ON_THP ? "collapsing" : "splitting", line, sizeof line);
    return trial->is_control ||
           move_all(&state->mover, side == ON_THP, state->start + trial->budget, line,
                    trial->stopped) == MOVE_DONE;
}

static bool take_pair(struct trial_state *state, bool thp_first)
{
    struct turns *turns = &state->trial->turns;
    struct turn_pair pair;

    for (int i = 0; i < SIDE_COUNT; i++) {
        enum trial_side side = (i == 0) == thp_first ? ON_THP : ON_BASE;

        if (side == ON_BASE)
            pair.was_split = state->has_collapsed;
        if (!switch_to(state, side) || !take_turn(state, &pair.turn[side]))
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
        if (monotonic() + state->pair_seconds > state->start + trial->budget)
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
        if (!take_turn(state, &turns->found[i]))
            return false;
        turns->found_count++;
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
                                 .side = SIDE_COUNT };

    trial->turns = (struct turns){
        .has_counter = *trial->counter,
        .is_control = trial->is_control,
        .found_on_base = (double)plan->huge_blocks < LEAST_MOVED * (double)plan->blocks,
        .frees_zeroes = plan->rehearsal.frees_zeroes,
        .planned_ratio = fmin(1, (plan->movable + plan->added) / (plan->memory + plan->added)),
    };
    trial->memory_found = plan->memory;
    if (take_found_turns(&state))
        take_pairs(&state);
    trial->unrestored = move_back(&state.mover, trial->unrestored_cause);
    trial->memory_left = plan_look(plan, trial->root) ? plan->memory : NAN;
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
