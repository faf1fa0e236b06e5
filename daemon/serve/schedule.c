#include "daemon/serve/schedule.h"

#include "lib/hash.h"

#define FIRST_RETRY 5.0
#define LONGEST_STALL_DELAY 8 /* intervals */
#define JITTER 0.1
#define BUDGET_TO_RETRY 0.4 /* with a smaller share left, a try would not get past its faults */

void schedule_reset(struct schedule *schedule)
{
    schedule->closes = 0;
}

static uint64_t last_turn(const struct schedule *schedule, const struct experiment *experiment)
{
    return schedule->last_turn[experiment_row(experiment->name)];
}

/* `fault` leaves its buffers to those that can share them, so it comes first among equals. After
 * others it would have to make them again, so it then comes last. The rest need their own. */
static uint64_t rank(const struct schedule *schedule, const struct experiment *experiment)
{
    uint64_t turn = last_turn(schedule, experiment);

    if (!experiment->scheduled || !experiment->faults_first)
        return 3 * turn + (experiment->scheduled ? 1 : 2);
    for (size_t i = 0; i < schedule->wanted.count; i++)
        if (last_turn(schedule, schedule->wanted.experiment[i]) < turn)
            return UINT64_MAX;
    return 3 * turn;
}

static double rest_progress(const struct schedule *schedule, const struct experiment *experiment)
{
    return backoff_progress(&schedule->rests, (size_t)experiment_row(experiment->name),
                            schedule->period - last_turn(schedule, experiment));
}

/* Filling the buffers is most of a round's cost. So if any experiment is due, those that have had
 * half their rest share the round. */
static double progress_needed(const struct schedule *schedule)
{
    for (size_t i = 0; i < schedule->wanted.count; i++)
        if (rest_progress(schedule, schedule->wanted.experiment[i]) >= 1)
            return 0.5;
    return 1;
}

struct round_plan schedule_plan(struct schedule *schedule, double now)
{
    struct round_plan plan = { 0 };
    const struct experiment **order = plan.selection.experiment;

    if (now >= schedule->closes) {
        schedule->period++;
        schedule->closes = now + schedule->interval;
        schedule->spent = 0;
    }
    for (size_t i = 0; i < schedule->wanted.count; i++) {
        const struct experiment *next = schedule->wanted.experiment[i];
        size_t at = plan.selection.count;

        if (rest_progress(schedule, next) < progress_needed(schedule))
            continue;
        for (; at > 0 && rank(schedule, order[at - 1]) > rank(schedule, next); at--)
            order[at] = order[at - 1];
        order[at] = next;
        plan.selection.count++;
    }
    plan.budget = schedule->budget - schedule->spent;
    return plan;
}

void schedule_finished(struct schedule *schedule, const char *experiment)
{
    int row = experiment_row(experiment);

    if (row < 0 || schedule->last_turn[row] == schedule->period)
        return;
    schedule->last_turn[row] = schedule->period;
    backoff_end_turn(&schedule->rests, (size_t)row);
}

/* A round that has made memory short would only do so again. */
static bool is_worth_retrying(const struct schedule *schedule, const struct round_plan *plan,
                              const struct round_outcome *outcome)
{
    const struct experiment *last = plan->selection.experiment[plan->selection.count - 1];
    bool cpu = outcome->skip == SKIP_BUSY || outcome->skip == SKIP_SHARED_CPU;
    bool memory = outcome->skip == SKIP_MEMORY || outcome->skip == SKIP_PRESSURE;

    return (cpu || (memory && !outcome->took_memory)) &&
           last_turn(schedule, last) != schedule->period &&
           schedule->spent <= (1 - BUDGET_TO_RETRY) * schedule->budget;
}

/* Whether the experiment may have caused that, and not the state of the host. */
static bool may_be_its_own_fault(enum skip skip)
{
    return skip == SKIP_BUDGET || skip == SKIP_DEADLINE || skip == SKIP_KILLED ||
           skip == SKIP_FAILED;
}

double schedule_ended(struct schedule *schedule, const struct round_plan *plan,
                      const struct round_outcome *outcome)
{
    double jitter = 1 + JITTER * ((double)random_next(&schedule->random) / 0x1p63 - 1);

    schedule->spent += outcome->cpu_seconds;
    if (plan->selection.count && is_worth_retrying(schedule, plan, outcome)) {
        schedule->retry = fmin(fmax(FIRST_RETRY, 2 * schedule->retry), schedule->interval);
        return schedule->retry * jitter;
    }

    /* An experiment that no round can finish must not keep the others from their turns. */
    if (plan->selection.count && may_be_its_own_fault(outcome->skip))
        schedule_finished(schedule, plan->selection.experiment[0]->name);
    schedule->retry = 0;
    schedule->stall_delay = outcome->skip == SKIP_STALLS
                                ? fmin(2 * fmax(schedule->stall_delay, 1), LONGEST_STALL_DELAY)
                                : 1;
    schedule_reset(schedule);
    return schedule->interval * schedule->stall_delay * jitter;
}
