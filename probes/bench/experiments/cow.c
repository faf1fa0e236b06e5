/* The time of fork, and of the parent's first write to each huge page's worth after it. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "probes/bench/paired.h"

struct cow {
    size_t unit, units;
    pid_t child;
    int error[MAX_BACKINGS];
};

/* Buffers are not inherited as a rule, so that a fork copies one arm's page tables alone. */
static void share(struct paired_case *paired, struct arm *arm, size_t pair)
{
    (void)pair;
    madvise(arm->buffer.data, roundup(paired->session->size, arm->backing.page_size), MADV_DOFORK);
}

static void fork_sleeper(struct paired_case *paired, struct arm *arm, size_t pair)
{
    struct cow *cow = paired->data;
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

static void end_sleeper(struct paired_case *paired, struct arm *arm, size_t pair)
{
    const struct cow *cow = paired->data;

    (void)pair;
    if (cow->child > 0) {
        kill(cow->child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(cow->child, NULL, 0));
    }
    madvise(arm->buffer.data, arm->buffer.size, MADV_DONTFORK);
}

static void conclude_fork(struct paired_case *paired, struct arm *arm, struct result *result)
{
    const struct cow *cow = paired->data;

    if (cow->error[arm->number])
        result_void(result, STATUS_SKIPPED, "cannot fork: %s", strerror(cow->error[arm->number]));
}

/* A write splits its THP for good, so each pair has a unit of its own, or the arm starts afresh. */
static void prepare_write(struct paired_case *paired, struct arm *arm, size_t pair)
{
    const struct cow *cow = paired->data;

    if (pair && pair % cow->units == 0) {
        arm->buffer.touched = 0; /* split on purpose: there is nothing to verify */
        session_refresh(paired->session, arm, 0);
        if (!*arm->reason)
            buffer_touch(&arm->buffer, 0, paired->session->size);
        session_verify(paired->session, arm);
    }
    /* Without a spare page the kernel takes the child's, and copies nothing. */
    if (!*arm->reason && arm->backing.kind == BACKING_HUGETLB)
        backing_ruled_out(paired->session->root, &arm->backing, 1, arm->reason);
    if (*arm->reason)
        return;
    share(paired, arm, pair);
    fork_sleeper(paired, arm, pair);
    usleep(500); /* for the child to fall asleep, and not run in the middle of the write */
}

static void write_once(struct paired_case *paired, struct arm *arm, size_t pair)
{
    const struct cow *cow = paired->data;

    ((volatile char *)arm->buffer.data)[pair % cow->units * cow->unit] = 2;
}

static void conclude_write(struct paired_case *paired, struct arm *arm, struct result *result)
{
    if (arm->buffer.data[0] != 2 || arm->buffer.data[1] != 0)
        paired_fail(result, "the copied page lost its content");
    if (arm->backing.kind != BACKING_MTHP)
        figures_set(&result->details, "huge_ratio_after",
                    buffer_huge_ratio(&arm->buffer, paired->session->root));
    conclude_fork(paired, arm, result);
}

static void run(struct session *session)
{
    struct cow cow = { .unit = session->unit };
    struct paired_case paired = { .name = "fork",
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
    if (session_fill(session, session->size) && paired_run(session, &paired)) {
        paired.name = "first-write";
        paired.pairs = cow.units;
        paired.splits = true;
        paired.prepare = prepare_write;
        paired.step = write_once;
        paired.conclude = conclude_write;
        paired_run(session, &paired);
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
