/* A small copy of this process that starts children for it. Opened before the owner drops its
 * capabilities and reads its secrets, it gives the children the first and spares them the second.
 * They are the owner's own children, and cost no exec. */
#pragma once

#include "lib/base.h"

/* Set the first three members, and zero the rest. */
struct launcher {
    unsigned keep;                            /* for privileges_drop */
    int (*run)(void *data, char **arguments); /* in a child; returns its exit status */
    void *data;

    pid_t pid;
    int socket;
    bool is_late; /* with its answer to the last request */
    pid_t late_child;
};

/* Returns a negative errno. */
int launcher_open(struct launcher *launcher);
void launcher_close(struct launcher *launcher);

/* As spawn_self, for one child at a time. A launcher that has died is opened again, with the
 * capabilities that are left. */
pid_t launcher_spawn(struct launcher *launcher, const char *const *arguments, int *output);
