/* What experiments share: an arm for each backing, with a buffer that outlives one experiment. */
#pragma once

#include "probes/bench/bench.h"
#include "probes/bench/buffer.h"
#include "probes/bench/pmu.h"
#include "probes/bench/team.h"

#define HUGE_ENOUGH 0.9

/* A small working set is measured at several places in the buffer, because where it lands in the
 * caches biases it more than any noise. */
#define PLACEMENTS 8

struct places {
    size_t count, stride;
    size_t groups; /* `count` for a small working set; 0 for a large one, whose pairs each stand
                      alone */
};

static inline size_t place_offset(const struct places *places, size_t pair)
{
    return pair % places->count * places->stride;
}

struct arm {
    size_t number;
    struct backing backing;
    struct buffer buffer;
    double huge_ratio;
    char reason[REASON_SIZE]; /* why it is retired; holds until it gets a new buffer */
};

struct session {
    const struct bench_request *request;
    const struct experiment *experiment;
    struct root *root;
    struct host host;
    struct guard *guard;
    struct placement placement;
    struct pmu pmu;
    struct arm arms[MAX_BACKINGS];
    size_t arm_count;
    size_t cache;       /* the last level */
    size_t unit;        /* holds whole pages of every usable backing, and a THP if one fits */
    size_t usual_size;  /* well beyond that, or what a round may take */
    size_t size, piece; /* for the experiment at hand */
    size_t mapped;      /* bytes asked for on each arm */
    size_t filled;      /* how many of them have been faulted in */
    uint64_t random;
};

/* The first arm at or after `from` that can be measured, or NULL. */
struct arm *session_next_arm(struct session *session, size_t from);
#define FOR_ARMS(variable, session)                                                                \
    for (struct arm * (variable) = session_next_arm(session, 0); (variable);                       \
         (variable) = session_next_arm(session, (variable)->number + 1))

/* False once the run is to stop. */
bool session_continues(struct session *session);

/* Whether to run this case: a round runs the headlines and those added to them, and a person may
 * have chosen. */
bool session_wants(const struct session *session, const char *name);

/* The most bytes that each arm may have, when a person asks. */
double session_room(struct session *session);

/* Gives every arm `bytes` of untouched memory, or the reason why not. */
void session_map(struct session *session, size_t bytes);

/* Gives every arm at least `bytes` of written, verified memory, keeping what it has if that will
 * do. Returns session_continues(). */
bool session_fill(struct session *session, size_t bytes);

/* The same for a round's shared buffers, which end early on a host that faults slowly: see
 * usual_size afterwards. For a person it fills the size at hand. `touch` may be NULL; otherwise it
 * is called for each unit, before the rest of that is written. */
typedef void touch_hook(void *data, struct arm *arm, size_t offset);
bool session_fill_first(struct session *session, touch_hook *touch, void *data);

/* Fills the arms with as many places for a working set as it needs: none if the run is to stop. */
struct places session_fill_places(struct session *session, size_t bytes);

/* Around anything that asks for huge pages. The second retires the huge arms if a round has stalled
 * too long for them. */
void session_before_faults(struct session *session, const struct arm *arm);
void session_after_faults(struct session *session, const struct arm *arm);

/* Reads the arm's huge ratio, and retires it if it is not what its backing promises. */
void session_verify(struct session *session, struct arm *arm);

/* Makes the arm's memory from `offset` on untouched again, or retires the arm. The pages that go
 * are verified first, since they were measured too. */
void session_refresh(struct session *session, struct arm *arm, size_t offset);

void session_release(struct session *session);

/* A result of the experiment at hand, skipped if the arm is retired. */
struct result session_result(const struct session *session, const struct arm *arm, const char *name,
                             enum unit unit);
void session_emit(const struct session *session, const struct result *result);

/* Reports the case as skipped on every backing. */
void session_skip(struct session *session, const char *name, enum unit unit, const char *reason);

void session_progress(const struct session *session, const char *doing);

/* Starts `threads` on the session's CPUs, or skips the case. */
bool session_team(struct session *session, struct team *team, unsigned threads, const int *cpus,
                  const char *name);
