/* The time of fork, and of the parent's first write to each huge page's worth after it. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "probes/bench/paired.h"

struct cow {
    size_t chunk, chunks;
    pid_t child;
    int error[MAX_BACKINGS];
};

/* Buffers are not inherited as a rule, so that a fork copies one contender's page tables alone. */
static void share(struct paired_case *paired, struct contender *contender, size_t pair)
{
    (void)pair;
    madvise(contender->buffer.data, roundup(paired->session->size, contender->backing.page_size),
            MADV_DOFORK);
}

static void fork_sleeper(struct paired_case *paired, struct contender *contender, size_t pair)
{
    struct cow *cow = paired->data;
    pid_t parent = getpid();

    (void)pair;
    cow->child = fork();
    if (cow->child < 0)
        cow->error[contender->number] = errno;
    if (cow->child != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent)
        pause();
    _exit(0);
}

static void end_sleeper(struct paired_case *paired, struct contender *contender, size_t pair)
{
    const struct cow *cow = paired->data;

    (void)pair;
    if (cow->child > 0) {
        kill(cow->child, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(cow->child, NULL, 0));
    }
    madvise(contender->buffer.data, contender->buffer.size, MADV_DONTFORK);
}

static void conclude_fork(struct paired_case *paired, struct contender *contender,
                          struct result *result)
{
    const struct cow *cow = paired->data;

    if (cow->error[contender->number])
        result_void(result, STATUS_SKIPPED, "cannot fork: %s",
                    strerror(cow->error[contender->number]));
}

/* A write splits its THP for good, so each pair has a chunk of its own, or the contender starts
 * afresh. */
static void prepare_write(struct paired_case *paired, struct contender *contender, size_t pair)
{
    const struct cow *cow = paired->data;

    if (pair && pair % cow->chunks == 0) {
        contender->buffer.touched = 0; /* split on purpose: there is nothing to verify */
        session_refresh(paired->session, contender, 0);
        if (!*contender->reason)
            buffer_touch(&contender->buffer, 0, paired->session->size);
        session_verify(paired->session, contender);
    }
    /* Without a spare page the kernel takes the child's, and copies nothing. */
    if (!*contender->reason && contender->backing.kind == BACKING_HUGETLB)
        backing_ruled_out(paired->session->root, &contender->backing, 1, contender->reason);
    if (*contender->reason)
        return;
    share(paired, contender, pair);
    fork_sleeper(paired, contender, pair);
    usleep(500); /* for the child to fall asleep, and not run in the middle of the write */
}

static void write_once(struct paired_case *paired, struct contender *contender, size_t pair)
{
    const struct cow *cow = paired->data;

    ((volatile char *)contender->buffer.data)[pair % cow->chunks * cow->chunk] = 2;
}

static void conclude_write(struct paired_case *paired, struct contender *contender,
                           struct result *result)
{
    if (contender->buffer.data[0] != 2 || contender->buffer.data[1] != 0)
        paired_fail(result, "the copied page lost its content");
    if (contender->backing.kind != BACKING_MTHP)
        figures_set(&result->details, "huge_ratio_after",
                    buffer_huge_ratio(&contender->buffer, paired->session->root));
    conclude_fork(paired, contender, result);
}

static void run(struct session *session)
{
    struct cow cow = { .chunk = session->chunk };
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

    cow.chunks = MAX(1, session->size / cow.chunk);
    session_map(session, session->size);
    if (session_fill(session, session->size) && paired_run(session, &paired)) {
        paired.name = "first-write";
        paired.pairs = cow.chunks;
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
