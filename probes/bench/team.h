/* Pinned threads that start a job together. They spin between jobs, so keep a team only as long
 * as it measures. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "lib/base.h"

#define MAX_THREADS 1024

typedef void team_job(void *data, unsigned member);

struct team {
    unsigned size;
    struct team_member *members;
    team_job *job;
    void *data;
    _Alignas(128) atomic_uint started;
    _Alignas(128) atomic_uint finished;
};

/* The caller is member 0, and is already on cpus[0]. Members beyond the CPUs share them in turn. */
int team_start(struct team *team, unsigned size, const int *cpus, size_t cpu_count);

/* Returns when every member has done the job. */
void team_run(struct team *team, team_job *job, void *data);

void team_stop(struct team *team);
