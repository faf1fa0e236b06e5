/* Starts a user's program on a backing, with nothing of thpmon's own state. */
#pragma once

#include "lib/list.h"
#include "probes/measure/backing.h"

struct spawn {
    const char *const *arguments;   /* ends with NULL; the first is looked up in PATH */
    const struct backing *backing;  /* NULL leaves its pages as the host gives them */
    const struct list *environment; /* NAME=VALUE to add */
    bool may_gain_privileges;       /* through sudo and the like */
    int fd[3];                      /* its standard input, output and error */
};

/* Returns the pid once the program runs, as the leader of a new process group, or a negative
 * errno. *start is when it was about to be executed. */
pid_t spawn_program(const struct spawn *spawn, double *start);
