/* A small copy of this process that starts children for it. Opened before the owner drops its
 * capabilities and reads its secrets, it gives the children the first and spares them the second.
 * They are the owner's own children, and cost no exec. For a short job even a fork costs more than
 * the job, and the launcher does that in place. */
#pragma once

#include <cJSON.h>

#include "lib/base.h"

/* A job that was done in place ends its output with its exit status as a line, and then this. */
#define LAUNCHER_END '\0'

/* Set the first three members, and zero the rest. */
struct launcher {
    unsigned keep;                                                     /* for privileges_drop */
    int (*run)(const void *data, const cJSON *request, bool in_place); /* gives an exit status */
    const void *data;

    pid_t pid;
    int socket;
    bool is_late; /* with its answer to the last request */
    pid_t late_child;
    double late_since; /* on the monotonic clock */
};

/* Returns a negative errno. */
int launcher_open(struct launcher *launcher);
void launcher_close(struct launcher *launcher);

/* As spawn_self, for one job at a time, and frees the request. In place, the pid is the launcher's.
 * A launcher that has died is opened again, with the capabilities that are left. */
pid_t launcher_spawn(struct launcher *launcher, cJSON *request, bool in_place, int *output);

/* For a job whose output nobody will read. The next launcher_spawn discards it. */
void launcher_abandon(struct launcher *launcher, pid_t job);
