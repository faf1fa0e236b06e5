/* What experiments share: a contender for each backing, with a buffer that outlives one experiment.
 */
#pragma once

#include "probes/bench/bench.h"
#include "probes/bench/buffer.h"
#include "probes/bench/pmu.h"
#include "probes/bench/team.h"

#define HUGE_ENOUGH 0.9

/* One of the backings that a benchmark compares, with its buffer. */
struct contender {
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
    struct contender contenders[MAX_BACKINGS];
    size_t contender_count;
    size_t cache;       /* the last level */
    size_t chunk;       /* holds whole pages of every usable backing, and a THP if one fits */
    size_t usual_size;  /* well beyond that, or what a round may take */
    size_t size, piece; /* for the experiment at hand */
    size_t mapped;      /* bytes asked for on each contender */
    size_t filled;      /* how many of them have been faulted in */
    struct load_meter meter;
    struct load began;       /* as the experiment at hand did */
    size_t experiments_left; /* in a round, the one at hand included */
    uint64_t random;
};

/* Free it with free(). NULL, with the cause in `error`, if the backings make no sense. */
struct session *session_open(const struct bench_request *request, struct root *root,
                             char error[REASON_SIZE]);

/* Runs session->experiment at this size. `piece` is 0 for the default. */
void session_run(struct session *session, size_t size, size_t piece);

/* The first contender at or after `from` that can be measured, or NULL. */
struct contender *session_next_arm(struct session *session, size_t from);
#define FOR_CONTENDERS(variable, session)                                                          \
    for (struct contender * (variable) = session_next_arm(session, 0); (variable);                 \
         (variable) = session_next_arm(session, (variable)->number + 1))

/* False once the run is to stop. */
bool session_continues(struct session *session);

/* The same, but a round on a shared CPU sleeps first. Untimed work yields every 50 us or
 * sooner. Timed steps each follow a rest, so that all of them start equally cold. */
bool session_yield(struct session *session);
bool session_rest(struct session *session);

/* Whether to run this case: a round runs the headlines and those added to them, and `bench` those
 * of --case. */
bool session_wants(const struct session *session, const char *name);

/* The most bytes that each contender may have, in `bench`. */
double session_room(struct session *session);

/* A result of the experiment at hand, skipped if the contender is retired. */
struct result session_result(const struct session *session, const struct contender *contender,
                             const char *name, enum result_unit unit);
void session_emit(const struct session *session, const struct result *result);

/* Reports the case as skipped on every backing. */
void session_skip(struct session *session, const char *name, enum result_unit unit,
                  const char *reason);

void session_progress(const struct session *session, const char *doing);

/* Starts `threads` on the session's CPUs, or skips the case. */
bool session_team(struct session *session, struct team *team, unsigned threads, const int *cpus,
                  const char *name);
