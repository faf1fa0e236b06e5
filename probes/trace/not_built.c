/* The tracer of a build --without-bpf. It never opens, so only the first two are ever called. */
#include "probes/trace/tracer.h"

struct tracer *tracer_open(const struct trace_config *config, char note[REASON_SIZE])
{
    (void)config;
    snprintf(note, REASON_SIZE, "not built: this thpmon was configured --without-bpf");
    return NULL;
}

void tracer_close(struct tracer **tracer)
{
    *tracer = NULL;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

void tracer_adjust(struct tracer *tracer, const struct trace_config *config)
{
    abort();
}

void tracer_read(struct tracer *tracer)
{
    abort();
}

int tracer_fd(const struct tracer *tracer)
{
    abort();
}

void tracer_collect(struct tracer *tracer, struct snapshot *snapshot, const char *scraper)
{
    abort();
}

const struct stall *tracer_next_stall(const struct tracer *tracer, uint64_t *cursor)
{
    abort();
}

struct staller *tracer_stallers(const struct tracer *tracer, size_t *count)
{
    abort();
}

/* NOLINTEND(misc-unused-parameters) */
