#include "probes/bench/round/load.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/hash.h"
#include "lib/parse.h"

#define IDLE_WAKE_UP 2e-6  /* on an idle CPU a task waits no longer than this */
#define SLOW_WAKE_UP 50e-6 /* on a busy CPU a timer is less late than this */
#define STOLEN 200e-6      /* if it is later still, the hypervisor had taken the CPU away */
#define SECOND_SLEEP 20e-6 /* long enough for another task to get the CPU back */

struct load_meter load_meter_new(struct root *root)
{
    prctl(PR_SET_TIMERSLACK, 1); /* or it would wake together with others, and find them busy */
    return (struct load_meter){ .root = root,
                                .thread = (pid_t)syscall(SYS_gettid),
                                .random = (uint64_t)(monotonic() * 1e9) };
}

/* "1052341 88210 7": nanoseconds on the CPU, nanoseconds waiting for it, and turns. */
static double seconds_waited(const struct load_meter *meter)
{
    uint64_t ran, waited;
    const char *at;
    char *text;

    if (root_read(meter->root, ROOT_KEEP_OPEN, &text, "proc/self/task/%d/schedstat",
                  meter->thread) < 0)
        return NAN;
    at = text;
    return scan_count(&at, &ran) < 0 || scan_count(&at, &waited) < 0 ? NAN : (double)waited / 1e9;
}

/* Returns whether the thread found its CPU busy when it woke. */
static bool sleep_and_sample(struct load_meter *meter, double sleep)
{
    double before = seconds_waited(meter), due = monotonic() + sleep, woke, waited, late;

    usleep((useconds_t)(1e6 * sleep) + 1);
    woke = monotonic();
    waited = seconds_waited(meter) - before;
    late = woke - due - waited;
    meter->slept += sleep + fmax(0, late - STOLEN); /* that time is neither busy nor idle */

    /* An idle virtual CPU can take 100 us to wake. Whoever else falls due meanwhile runs first, so
     * a shorter wait than that does not show a busy CPU. */
    return waited > (meter->doubts_slow_wakes && late > SLOW_WAKE_UP ? late : IDLE_WAKE_UP);
}

/* With exponential sleeps, the share of wake-ups that find the CPU busy is the share of time.
 *
 * A task whose time slice has run out gives way at once, even to SCHED_BATCH, which looks like an
 * idle CPU. It has a new slice when we sleep again, so a second wake-up right after tells. */
void load_sleep(struct load_meter *meter, double seconds)
{
    double uniform = ((double)(random_next(&meter->random) >> 11) + 1) / 0x1p53;

    meter->sampled += seconds;
    if (sleep_and_sample(meter, -log(uniform) * seconds) ||
        (!meter->doubts_slow_wakes && sleep_and_sample(meter, SECOND_SLEEP)))
        meter->sampled_busy += seconds;
}

struct load load_read(const struct load_meter *meter)
{
    return (struct load){ .busy = seconds_waited(meter) + meter->sampled_busy,
                          .total = monotonic() - meter->slept + meter->sampled };
}
