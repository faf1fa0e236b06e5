/* The programs of a build --without-bpf. They never open, so the rest has nothing to do. */
#include "probes/trace/programs.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

bool programs_open(struct trace_programs *programs, const struct trace_config *config,
                   char note[REASON_SIZE])
{
    return set_error(note, "not built: this thpmon was configured --without-bpf");
}

void programs_close(struct trace_programs *programs)
{
}

void programs_limit(struct trace_programs *programs, const struct trace_config *config)
{
}

void programs_read(struct trace_programs *programs)
{
}

/* NOLINTEND(misc-unused-parameters) */
