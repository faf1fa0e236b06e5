#include "probes/bench/round/pace.h"

#include "lib/log.h"
#include "probes/bench/placement.h"

#define STEP_SECONDS 50e-6
#define DEADLINE_SHARE 0.8
#define USUAL_BUDGET 2.0    /* a smaller one makes a round shorter, not slower */
#define LONGEST_WORK 500e-6 /* for which one sleep makes up; later ones do for the rest */

/* While it runs on, a neighbour shows as preemptions: frequent ones, or long ones. */
#define RUNNING_WINDOW 0.02
#define SHARED_PREEMPTIONS 4
#define SHARED_WAIT 0.003

#define RESTING_WINDOW 0.5
#define WINDOWS_IN_DEADLINE 240 /* at most, so that each has a hundred sleeps or so */
#define SHARED_BUSY 0.04

double cpu_seconds_used(void)
{
    struct rusage children;

    getrusage(RUSAGE_CHILDREN, &children);
    return clock_seconds(CLOCK_PROCESS_CPUTIME_ID) + timeval_seconds(children.ru_utime) +
           timeval_seconds(children.ru_stime);
}

static void set_shared(struct pace *pace, bool shared)
{
    double now = monotonic();

    /* A neighbour that is too light to be sampled is back at once, so each try waits longer. */
    if (shared)
        pace->hold = now - pace->changed < 5 * RUNNING_WINDOW ? 2 * pace->hold : RESTING_WINDOW;
    log_message(LOG_DEBUG, "round: its CPU is %s",
                shared ? "shared, so it rests between steps" : "idle, so it runs on");
    pace->shared = shared;
    pace->changed = pace->awake = now;
    pace->cpu_at_rest = clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
    pace->load = load_read(pace->meter);
    pace->window = stopwatch_start();
}

void pace_start(struct pace *pace, double busy)
{
    pace->started = monotonic();
    pace->busy = busy;
    pace->meter->doubts_slow_wakes = true; /* from now on, a full CPU starves the round anyway */
    set_shared(pace, !(busy < SHARED_BUSY));
}

static void watch_while_running(struct pace *pace)
{
    struct stopwatch ran = stopwatch_since(pace->window);

    if (ran.preemptions >= SHARED_PREEMPTIONS || stopwatch_lost(ran) >= SHARED_WAIT)
        set_shared(pace, true);
    else
        pace->window = stopwatch_start();
}

static void watch_while_resting(struct pace *pace, double now)
{
    struct load load = load_read(pace->meter);

    pace->busy = load_between(pace->load, load);
    pace->overloaded = pace->busy > MOST_BUSY ? pace->overloaded + now - pace->window.wall : 0;
    pace->load = load;
    pace->window.wall = now;
    if (pace->busy < SHARED_BUSY && now >= pace->changed + pace->hold)
        set_shared(pace, false);
}

static void sleep_off_work(struct pace *pace, double now)
{
    double cpu = clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
    double time_left = pace->started + DEADLINE_SHARE * pace->deadline - now;
    double ratio =
        fmin(time_left / fmax(pace->budget - cpu, STEP_SECONDS) - 1, pace->deadline / USUAL_BUDGET);
    double seconds = fmax(fmin(cpu - pace->cpu_at_rest, LONGEST_WORK) * ratio, STEP_SECONDS);

    load_sleep(pace->meter, seconds);
    pace->cpu_at_rest = cpu;
    pace->awake = monotonic();
}

void pace_rest(struct pace *pace, bool always)
{
    double now = monotonic(), window = fmax(RESTING_WINDOW, pace->deadline / WINDOWS_IN_DEADLINE);

    if (pace->shared && now >= pace->window.wall + window)
        watch_while_resting(pace, now);
    else if (!pace->shared && now >= pace->window.wall + RUNNING_WINDOW)
        watch_while_running(pace);
    if (pace->shared && (always || now >= pace->awake + STEP_SECONDS))
        sleep_off_work(pace, now);
}

void pace_excuse(struct pace *pace)
{
    pace->window.preemptions++;
}
