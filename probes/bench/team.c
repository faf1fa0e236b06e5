#include "probes/bench/team.h"

#include <sched.h>

#include "probes/bench/placement.h"

struct team_member {
    struct team *team;
    pthread_t thread;
    unsigned number;
    int cpu;
};

/* Waking from a sleep takes longer than many jobs. Yielding lets a shared CPU make progress. */
static void wait_for(atomic_uint *counter, unsigned value)
{
    for (unsigned spins = 0; atomic_load(counter) != value; spins++)
        if (spins > 4096)
            sched_yield();
}

static void *serve(void *data)
{
    struct team_member *member = data;
    struct team *team = member->team;

    pin_to_cpu(member->cpu);
    for (unsigned turn = 1;; turn++) {
        wait_for(&team->started, turn);
        if (!team->job)
            return NULL;
        team->job(team->data, member->number);
        atomic_fetch_add(&team->finished, 1);
    }
}

static void idle(void *data, unsigned member)
{
    (void)data, (void)member;
}

int team_start(struct team *team, unsigned size, const int *cpus, size_t cpu_count)
{
    *team = (struct team){ .size = 1, .members = check_alloc(calloc(size, sizeof *team->members)) };
    for (; team->size < size; team->size++) {
        struct team_member *member = &team->members[team->size];
        int r;

        *member = (struct team_member){ team, 0, team->size, cpus[team->size % cpu_count] };
        r = pthread_create(&member->thread, NULL, serve, member);
        if (r)
            return -r;
    }
    team_run(team, idle, NULL);
    return 0;
}

void team_run(struct team *team, team_job *job, void *data)
{
    team->job = job;
    team->data = data;
    atomic_store(&team->finished, 1);
    atomic_fetch_add(&team->started, 1);
    job(data, 0);
    wait_for(&team->finished, team->size);
}

void team_stop(struct team *team)
{
    team->job = NULL;
    atomic_fetch_add(&team->started, 1);
    for (unsigned i = 1; i < team->size; i++)
        pthread_join(team->members[i].thread, NULL);
    free(team->members);
    team->members = NULL;
    team->size = 0;
}
