#include "lib/timer.h"

/* Lets the loop serve neighbouring timers in one wake-up. */
#define SLACK_MICROSECONDS 20000

static int on_time(sd_event_source *source, uint64_t time, void *data)
{
    struct timer *timer = data;

    (void)source;
    (void)time;
    timer->fire(timer->data);
    return 0;
}

void timer_set(struct timer *timer, sd_event *loop, double seconds, void (*fire)(void *data),
               void *data)
{
    uint64_t due = (uint64_t)((monotonic() + fmax(seconds, 0)) * 1e6);

    timer->fire = fire;
    timer->data = data;
    if (!timer->source)
        sd_event_add_time(loop, &timer->source, CLOCK_MONOTONIC, due, SLACK_MICROSECONDS, on_time,
                          timer);
    sd_event_source_set_time(check_alloc(timer->source), due);
    sd_event_source_set_enabled(timer->source, SD_EVENT_ONESHOT);
}

void timer_cancel(struct timer *timer)
{
    timer->source = sd_event_source_disable_unref(timer->source);
}
