/* STREAM: sustained bandwidth of four operations on arrays of doubles. */
#include "probes/bench/experiments/bandwidth.h"

static const char *const cases[] = { "copy", "scale", "add", "triad", NULL };

static void run(struct session *session)
{
    size_t written = 0;

    for (enum operation operation = COPY; operation <= TRIAD; operation++) {
        const struct bandwidth bandwidth = {
            .name = cases[operation],
            .operation = operation,
            .array = session->size / 3 / CACHE_LINE * CACHE_LINE,
            .arrays = 3,
            .counted = operation >= ADD ? 3 : 2,
        };

        if (!bandwidth_run(session, &bandwidth, &written))
            return;
    }
}

const struct experiment stream_experiment = {
    .name = "stream",
    .summary = "STREAM bandwidth; the size is all three arrays",
    .cases = cases,
    .headlines = (const char *const[]){ "triad", NULL },
    .run = run,
    .copies = 1,
    .sweep = SWEEP_SIZE,
    .swept_case = "triad",
    .scheduled = true,
};
