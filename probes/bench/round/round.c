#include "probes/bench/round/round.h"

#include <sched.h>
#include <sys/mman.h>

#include "lib/log.h"
#include "probes/bench/fill.h"
#include "probes/bench/round/probe.h"
#include "probes/bench/round/shortage.h"

#define BUDGET_TO_START 0.8 /* no further experiment starts once this share is spent */
#define STARVED_CHECKS 4
#define MEMORY_CHECK 0.25 /* seconds */

static bool admit(struct session *session)
{
    struct guard *guard = session->guard;
    size_t chunk = session->chunk;

    if (!guard_admit(guard, session->root, &session->placement, session->contender_count,
                     &session->usual_size))
        return false;
    session->usual_size -= session->usual_size % (2 * chunk);
    if (!session->usual_size)
        guard_stop(guard, SKIP_MEMORY, "a round may take less than two huge pages of %s",
                   show_bytes((double)chunk).text);
    return session->usual_size;
}

/* Experiments share the round's buffers, so only the first pays for faulting them in. */
static void run_experiment(struct session *session, const struct experiment *experiment)
{
    size_t size;

    session->experiment = experiment;
    if (!experiment->faults_first && !session_fill_first(session, NULL, NULL))
        return;
    size = session->usual_size / experiment->copies;
    session_run(session, MIN(size, experiment->size ?: size), 0);
    if (!session_continues(session))
        return;
    log_message(LOG_DEBUG, "round: %s of CPU time used after %s",
                show_seconds(cpu_seconds_used()).text, experiment->name);
    session->request->on_finished(session->request->data, experiment);
}

static void *work(void *data)
{
    struct session *session = data;
    struct guard *guard = session->guard;
    const struct selection *selection = &session->request->selection;
    enum skip skip;

    pthread_setschedparam(pthread_self(), SCHED_IDLE, &(struct sched_param){ 0 });
    session->meter = load_meter_new(session->root);
    guard->pace = (struct pace){ &session->meter, guard->cpu_budget, guard->deadline };
    pace_start(&guard->pace, session->placement.busy);
    if (!selection->count) {
        session->request->on_probe(session->request->data, probe_huge_share(session));
        return NULL;
    }
    pmu_open(&session->pmu, hardware_events);
    for (size_t i = 0; i < selection->count && session_continues(session); i++) {
        session->experiments_left = selection->count - i;
        if (i == 0 || guard_spent(guard) < BUDGET_TO_START)
            run_experiment(session, selection->experiment[i]);
    }
    pmu_close(&session->pmu);

    /* A round that is stopped while it frees its buffers has lost nothing. */
    skip = guard->outcome.skip;
    session_release(session);
    guard->outcome.skip = skip;
    return NULL;
}

/* Beside a task of high priority, the worker may wait for minutes until it runs and can give up.
 * Its buffers are emptied for it meanwhile, as they are if memory is short and it does not stop at
 * once. The patience is several times its longest sleep.
 */
static int wait_for_worker(struct session *session, pthread_t worker, double held)
{
    struct guard *guard = session->guard;
    const double patience = STARVED_CHECKS * fmax(0.5, guard->deadline / 500);
    double used = 0, last_ran = monotonic();
    clockid_t clock;

    pthread_getcpuclockid(worker, &clock);
    while (monotonic() - last_ran < patience) {
        const double end = wall_clock() + MEMORY_CHECK, before = used;
        const struct timespec until = { (time_t)end, (long)((end - floor(end)) * 1e9) };
        const int r = pthread_timedjoin_np(worker, NULL, &until);

        if (r != ETIMEDOUT)
            return r;
        if (guard->is_short)
            break;
        guard->is_short =
            guard->host && memory_has_become_short(guard->host, held, guard->shortage);
        used = clock_seconds(clock);
        last_ran = used > before ? monotonic() : last_ran;
    }
    session->guard->starved = true;
    for (size_t i = 0; i < session->contender_count; i++)
        madvise(session->contenders[i].buffer.data, session->contenders[i].buffer.size,
                MADV_DONTNEED);
    return pthread_join(worker, NULL);
}

/* A thread cannot leave SCHED_IDLE without a privilege, and on a full CPU it would take many
 * seconds to free the buffers. So the work has a thread of its own, and what that leaves when it
 * must stop is freed by this one. */
static void run_admitted(struct session *session)
{
    struct guard *guard = session->guard;
    const double held = (double)(session->usual_size * session->contender_count);
    pthread_t worker;
    int r;

    log_message(LOG_DEBUG, "round: takes up to %s for each backing",
                show_bytes((double)session->usual_size).text);
    guard->outcome.took_memory = true;
    r = pthread_create(&worker, NULL, work, session) ?: wait_for_worker(session, worker, held);
    if (r)
        guard_stop(guard, SKIP_FAILED, "cannot start a thread: %s", strerror(r));
    session_unmap(session);

    /* Stalls call for backing off, whatever else has stopped the round since. */
    if (guard->outcome.usage.stall_seconds >= guard->stall_budget) {
        guard->outcome.skip = SKIP_NONE;
        guard_stop(guard, SKIP_STALLS, "asking for huge pages stalled for %s",
                   show_seconds(guard->outcome.usage.stall_seconds).text);
    }
}

int round_run(const struct bench_request *request, struct root *root, char error[REASON_SIZE])
{
    CLEANUP(free_pointer) struct session *session = session_open(request, root, error);

    if (!session)
        return -EINVAL;
    if (admit(session))
        run_admitted(session);
    guard_report(request->guard);
    return 0;
}
