/* The time of fork, and of the parent's first write to each huge page's worth after it. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "probes/bench/trial.h"

struct cow {
    size_t unit, units;
    pid_t child;
    int error[MAX_BACKINGS];
};

/* Buffers are not inherited as a rule, so that a fork copies one arm's page tables alone. */
static void share(struct trial *trial, struct arm *arm, size_t pair)
{
    (void)pair;
    madvise(arm->buffer.data, roundup(trial->session->size, arm->backing.page_size), MADV_DOFORK);
}

static void fork_sleeper(struct trial *trial, struct arm *arm, size_t pair)
{
    struct cow *cow = trial->data;
    pid_t parent = getpid();

    (void)pair;
    cow->child = fork();
    if (cow->child < 0)
        cow->error[arm->number] = errno;
    if (cow->child != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent)
        pause();
    _exit(0);
}

static void end_sleeper(struct trial *trial, struct arm *arm, size_t pair)
{
    const struct cow *cow = trial->data;

    (void)pair;
    if (cow->child > 0) {
        kill(cow->child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(cow->child, NULL, 0));
    }
    madvise(arm->buffer.data, arm->buffer.size, MADV_DONTFORK);
    if (trial->session->guard)
        guard_excuse_sharing(trial->session->guard);
}

static void conclude_fork(struct trial *trial, struct arm *arm, struct result *result)
{
    const struct cow *cow = trial->data;

    if (cow->error[arm->number])
        result_void(result, STATUS_SKIPPED, "cannot fork: %s", strerror(cow->error[arm->number]));
}

/* A write splits its THP for good, so each pair has a unit of its own, or the arm starts afresh. */
static void prepare_write(struct trial *trial, struct arm *arm, size_t pair)
{
    const struct cow *cow = trial->data;

    if (pair && pair % cow->units == 0) {
        arm->buffer.touched = 0; /* split on purpose: there is nothing to verify */
        session_refresh(trial->session, arm, 0);
        if (!*arm->reason)
            buffer_touch(&arm->buffer, 0, trial->session->size);
        session_verify(trial->session, arm);
    }
    /* Without a spare page the kernel takes the child's, and copies nothing. */
    if (!*arm->reason && arm->backing.kind == BACKING_HUGETLB)
        backing_ruled_out(trial->session->root, &arm->backing, 1, arm->reason);
    if (*arm->reason)
        return;
    share(trial, arm, pair);
    fork_sleeper(trial, arm, pair);
    usleep(500); /* for the child to fall asleep, and not run in the middle of the write */
}

static void write_once(struct trial *trial, struct arm *arm, size_t pair)
{
    const struct cow *cow = trial->data;

    ((volatile char *)arm->buffer.data)[pair % cow->units * cow->unit] = 2;
}

static void conclude_write(struct trial *trial, struct arm *arm, struct result *result)
{
    if (arm->buffer.data[0] != 2 || arm->buffer.data[1] != 0)
        trial_fail(result, "the copied page lost its content");
    if (arm->backing.kind != BACKING_MTHP)
        figures_set(&result->details, "huge_ratio_after",
                    buffer_huge_ratio(&arm->buffer, trial->session->root));
    conclude_fork(trial, arm, result);
}

static void run(struct session *session)
{
    struct cow cow = { .unit = session->unit };
    struct trial trial = { .name = "fork",
                           .unit = SECONDS,
                           .work = 1,
                           .data = &cow,
                           .pairs = 64,
                           .cached = true,
                           .prepare = share,
                           .step = fork_sleeper,
                           .finish = end_sleeper,
                           .conclude = conclude_fork };

    cow.units = MAX(1, session->size / cow.unit);
    session_map(session, session->size);
    if (session_fill(session, session->size) && trial_run(session, &trial)) {
        trial.name = "first-write";
        trial.pairs = cow.units;
        trial.splits = true;
        trial.prepare = prepare_write;
        trial.step = write_once;
        trial.conclude = conclude_write;
        trial_run(session, &trial);
    }
    session_release(session);
}

static const char *const cases[] = { "fork", "first-write", NULL };

const struct experiment cow_experiment = {
    .name = "cow",
    .summary = "seconds for fork, and for the first write after it",
    .cases = cases,
    .headlines = cases,
    .run = run,
    .copies = 1,
    .faults_first = true,
};
