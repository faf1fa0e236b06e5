/* Gives a session's contenders their memory, verifies what backs it, and takes it away again. */
#pragma once

#include "probes/bench/session.h"

/* A small working set is measured at several places in the buffer, because where it lands in the
 * caches biases it more than any noise. */
#define PLACEMENTS 8

/* As many base pages as can be faulted in within one step of a round. */
#define FAULT_PIECE (64 * KIB)

struct places {
    size_t count, stride;
    size_t groups; /* `count` for a small working set; 0 for a large one, whose pairs each stand
                      alone */
};

static inline size_t place_offset(const struct places *places, size_t pair)
{
    return pair % places->count * places->stride;
}

/* Gives every contender `bytes` of untouched memory, or the reason why not. */
void session_map(struct session *session, size_t bytes);

/* Gives every contender at least `bytes` of written, verified memory, keeping what it has if that
 * will do. Returns session_continues(). */
bool session_fill(struct session *session, size_t bytes);

/* The same for a round's shared buffers, which end early on a host that faults slowly: see
 * usual_size afterwards. For `bench` it fills the size at hand. `touch` may be NULL; otherwise it
 * is called for each piece, before that is written. */
typedef void touch_hook(void *data, struct contender *contender, size_t offset, size_t length);
bool session_fill_first(struct session *session, touch_hook *touch, void *data);

/* Fills the contenders with as many places for a working set as it needs: none if the run is to
 * stop. */
struct places session_fill_places(struct session *session, size_t bytes);

/* Around anything that asks for huge pages. The second retires the huge contenders if a round has
 * stalled too long for them. */
void session_before_faults(struct session *session, const struct contender *contender);
void session_after_faults(struct session *session, const struct contender *contender);

/* Reads the contender's huge ratio, and retires it if it is not what its backing promises. */
void session_verify(struct session *session, struct contender *contender);

/* Makes the contender's memory from `offset` on untouched again, or retires the contender. The
 * pages that go are verified first, since they were measured too. */
void session_refresh(struct session *session, struct contender *contender, size_t offset);

/* Frees whole pages that are about to be touched again, or retires the contender. */
void contender_discard(struct contender *contender, size_t offset, size_t length);

/* Both free the buffers. A round does the first step by step, and only until it must stop. */
void session_release(struct session *session);
void session_unmap(struct session *session);
