/* One run of a user's program, from --prepare until the last of its processes has ended.
 *
 * A keeper process does it, as the subreaper of all that the program starts. So daemons stay
 * within reach, children that thpmon inherited are never touched, and it cleans up even if thpmon
 * is killed. */
#pragma once

#include <signal.h>

#include "probes/compare/output.h"
#include "probes/measure/spawn.h"
#include "probes/process/tree.h"

/* What is the same on every backing. */
struct program {
    struct list arguments;
    char *prepare;        /* for the shell; may be empty */
    char *input;          /* a file; may be empty */
    char *server, *ready; /* for the shell; with a server, `arguments` are its client */
    const struct printed_figure *figure;
    size_t figure_count; /* 0 for wall time */
    double timeout;      /* 0 for none */
    bool verbose;
    const volatile sig_atomic_t *interrupted; /* set by a handler of SIGINT, SIGTERM and SIGHUP */
};

struct program_run {
    /* Set by the caller, who zeroes the rest. */
    const struct backing *backing;
    const struct list *environment;
    bool sampled, is_server;

    char failure[REASON_SIZE]; /* empty if it went well */
    double value[MAX_METRICS]; /* the figures, or else `seconds` */
    char unit[MAX_METRICS][8];

    /* With a server, all but the first are the server's. */
    double seconds, user, system, faults, major_faults, max_rss;
    struct peak peak; /* if sampled, and of every server */
    double smaller;   /* the most that the host gained meanwhile in THPs of a smaller backing */
};

void run_program(const struct program *program, struct program_run *run);
