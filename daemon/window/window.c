#include "daemon/window/window.h"

/* 0 is the latest. NULL past the oldest. */
static const struct delta *slot_at_age(const struct delta_ring *ring, size_t age)
{
    if (age >= MIN(ring->count, RING_LENGTH))
        return NULL;
    return &ring->slot[(ring->count - 1 - age) % RING_LENGTH];
}

static void ring_add(struct delta_ring *ring, const struct delta *delta)
{
    struct delta *slot = (struct delta *)slot_at_age(ring, 0);

    assert(ring->reach >= 0 && ring->step > 0);
    if (!slot || slot->seconds >= 0.9 * ring->step) {
        slot = &ring->slot[ring->count++ % RING_LENGTH];
        delta_free(slot);
    }
    delta_add_host(slot, delta);
    delta_add_subjects(slot, delta);
}

static void ring_resize(struct delta_ring *ring, double interval, double reach)
{
    ring->reach = reach;
    ring->step = fmax(interval, reach / (0.9 * (RING_LENGTH - 1)));
}

void window_resize(struct window *window, double interval, double usual, double longest)
{
    ring_resize(&window->fine, interval, usual);
    ring_resize(&window->coarse, interval, longest);
}

static void note_mode(struct window *window, const struct facts *facts)
{
    const char *mode = facts->thp.enabled;

    if (!*mode || streq(mode, window->mode))
        return;
    if (!*window->first_mode)
        FORMAT(window->first_mode, "%s", mode);
    FORMAT(window->mode, "%s", mode);
    window->mode_changed = facts->time;
}

void window_add(struct window *window, const struct facts *facts, const struct delta *delta)
{
    if (delta->seconds > 0) {
        ring_add(&window->fine, delta);
        ring_add(&window->coarse, delta);
    }
    for (size_t i = 0; i < HOST_COUNTER_COUNT; i++)
        window->unknown[i] = isnan(delta->increase[i]);
    note_mode(window, facts);
    if (thp_faults_wait(&facts->thp))
        window->faults_last_waited = facts->time;
    window_add_scans(window, facts, window->coarse.reach);
}

void window_add_scans(struct window *window, const struct facts *facts, double reach)
{
    cgroup_tracks_add(&window->cgroups, facts, reach);
    measured_services_add(&window->services, &facts->services, reach);
}

void window_free(struct window *window)
{
    for (size_t i = 0; i < RING_LENGTH; i++) {
        delta_free(&window->fine.slot[i]);
        delta_free(&window->coarse.slot[i]);
    }
    cgroup_tracks_free(&window->cgroups);
    measured_services_free(&window->services);
}

static const struct delta_ring *ring_for(const struct window *window, double seconds)
{
    return MIN(seconds, window->coarse.reach) <= window->fine.reach ? &window->fine
                                                                    : &window->coarse;
}

/* Readings are a little late or early, so a slot is taken if most of it is wanted. */
static bool is_wanted(const struct delta *slot, double covered, double seconds)
{
    return slot && (covered == 0 || covered + slot->seconds / 2 <= seconds);
}

static struct delta sum_slots(const struct window *window, double seconds, bool host_only)
{
    const struct delta_ring *ring = ring_for(window, seconds);
    const struct delta *slot;
    struct delta sum = { 0 };

    for (size_t age = 0; is_wanted(slot = slot_at_age(ring, age), sum.seconds, seconds); age++) {
        delta_add_host(&sum, slot);
        if (!host_only)
            delta_add_subjects(&sum, slot);
    }
    for (size_t i = 0; i < HOST_COUNTER_COUNT; i++)
        if (sum.seconds == 0 && window->unknown[i])
            sum.increase[i] = NAN;
    delta_subtract_round(&sum);
    return sum;
}

struct delta window_sum(const struct window *window, double seconds)
{
    return sum_slots(window, seconds, false);
}

struct delta window_sum_host(const struct window *window, double seconds)
{
    return sum_slots(window, seconds, true);
}

double window_lowest_rate(const struct window *window, enum host_counter counter, double seconds)
{
    const struct delta_ring *ring = ring_for(window, seconds);
    double covered = 0, part = 0, increase = 0, lowest = NAN;
    const struct delta *slot;

    for (size_t age = 0; is_wanted(slot = slot_at_age(ring, age), covered, seconds); age++) {
        covered += slot->seconds;
        part += slot->seconds;
        increase += slot->increase[counter];
        if (isnan(increase))
            return NAN;
        if (part >= 0.9 * seconds / 5) {
            lowest = fmin(lowest, increase / part);
            part = increase = 0;
        }
    }
    return lowest;
}
