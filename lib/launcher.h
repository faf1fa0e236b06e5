/* A small process that keeps the capabilities which its owner drops, and forks children with them.
 * It is opened before the owner reads its secrets, so it holds none. All that it takes from the
 * owner is the number of a job and a socket. It runs no job itself.
 *
 * Each child is the owner's own, keeps the capabilities of its job alone, and has that socket as
 * its standard input and output. */
#pragma once

#include "lib/base.h"

#define MAX_LAUNCHER_JOBS 32

struct launcher_jobs {
    const char *child_name;                     /* what ps shows */
    unsigned capabilities[MAX_LAUNCHER_JOBS];   /* of each job, for privileges_drop */
    int (*run)(unsigned job, const void *data); /* in the child; gives its exit status */
    const void *data;
};

/* Zero-initialised is closed. */
struct launcher {
    pid_t pid;
    int socket; /* readable once an answer has come, or the launcher has died */
};

/* Returns a negative errno. */
int launcher_open(struct launcher *launcher, const struct launcher_jobs *jobs);
void launcher_close(struct launcher *launcher);

/* Asks for a child, and does not wait. Returns a negative errno, or 0 if an answer will follow. */
int launcher_request(const struct launcher *launcher, unsigned job, int child_socket);

/* Returns the child's pid, or a negative errno: -EPIPE if the launcher has died, -EAGAIN if it
 * could not fork. It is 0 while there is no answer. */
pid_t launcher_answer(const struct launcher *launcher);
