#include "probes/compare/run.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define SAMPLE_SECONDS 0.0005
#define SECONDS_TO_TERMINATE 2.0
#define SECONDS_TO_DIE 60.0 /* freeing a terabyte takes a while */

enum output_stream {
    STANDARD_OUTPUT,
    STANDARD_ERROR,
    PREPARE_OUTPUT,
    STREAMS
};

struct keeper {
    const struct program *program;
    struct program_run *run;
    struct pollfd watched[STREAMS + 1]; /* the last one is for signals */
    struct line_reader output[STREAMS];
    struct metric_match match;
    bool stopping, counting;

    pid_t pid; /* of --prepare or the program; 0 once it is reaped */
    int status;
    double start, end;

    struct root root;
    struct process_list tree;
    double next_listing;
};

/* Keeps the first cause. */
static PRINTF(2, 3) void fail(struct program_run *run, const char *format, ...)
{
    if (*run->failure)
        return;
    FORMAT_ARGUMENTS(run->failure, sizeof run->failure, format);
}

/* Returns whether any child is left. */
static bool reap(struct keeper *keeper)
{
    struct program_run *run = keeper->run;
    struct rusage usage;
    int status;
    pid_t pid;

    while ((pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
        if (pid == keeper->pid) {
            keeper->end = monotonic();
            keeper->status = status;
            keeper->pid = 0;
        }
        if (!keeper->counting)
            continue;
        run->user += timeval_seconds(usage.ru_utime);
        run->system += timeval_seconds(usage.ru_stime);
        run->faults += (double)(usage.ru_minflt + usage.ru_majflt);
        run->major_faults += (double)usage.ru_majflt;
        run->max_rss = fmax(run->max_rss, (double)usage.ru_maxrss * KIB);
    }
    return pid == 0;
}

/* Returns whether there was anything to read. */
static bool read_stream(struct keeper *keeper, enum output_stream stream)
{
    static char block[64 * KIB];
    int *fd = &keeper->watched[stream].fd;
    ssize_t length = *fd < 0 ? -1 : read(*fd, block, sizeof block);

    if (length == 0) {
        close(*fd);
        *fd = -1;
    }
    if (length <= 0)
        return false;
    if (keeper->program->verbose)
        fwrite(block, 1, (size_t)length, stderr);
    line_reader_add(&keeper->output[stream], block, (size_t)length);
    return true;
}

/* Waits for output or a signal, and deals with it. */
static void wait_for_events(struct keeper *keeper, double until)
{
    double seconds = fmin(fmax(until - monotonic(), 0), 3600);
    struct timespec wait = { (time_t)seconds, (long)(fmod(seconds, 1) * 1e9) };
    struct signalfd_siginfo received;

    if (ppoll(keeper->watched, LENGTH(keeper->watched), &wait, NULL) <= 0)
        return;
    if (keeper->watched[STREAMS].revents) {
        while (read(keeper->watched[STREAMS].fd, &received, sizeof received) > 0)
            keeper->stopping |= received.ssi_signo != SIGCHLD;
        reap(keeper);
    }
    for (enum output_stream stream = 0; stream < STREAMS; stream++)
        if (keeper->watched[stream].revents)
            read_stream(keeper, stream);
}

/* Returns when to sample next. Reading smaps holds up the program's own changes to its memory, and
 * a listing reads every process of the host, so both are paced by what they cost. That is CPU time:
 * on a busy host, waiting for a CPU must not make the samples rarer still. */
static double sample(struct keeper *keeper)
{
    double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID), sampled;

    tree_sample(&keeper->root, &keeper->tree, &keeper->run->peak);
    sampled = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    if (monotonic() < keeper->next_listing)
        return monotonic() + fmax(SAMPLE_SECONDS, sampled - start);
    tree_list(&keeper->root, &keeper->tree, false);
    keeper->next_listing = monotonic() + 4 * (clock_seconds(CLOCK_THREAD_CPUTIME_ID) - sampled);
    return monotonic() + sampled - start;
}

/* Returns the end to write to. */
static int open_stream(struct keeper *keeper, enum output_stream stream)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    keeper->watched[stream].fd = ends[0];
    return ends[1];
}

static void add_first_process(struct keeper *keeper, struct process_list *list)
{
    struct process process;

    if (process_read(&keeper->root, keeper->pid, &process) == 0)
        process_list_add(list, &process);
}

/* Runs --prepare or the program until its first process ends. Closes the descriptors. */
static void execute(struct keeper *keeper, struct spawn *spawn, const char *name, bool sampled)
{
    struct program_run *run = keeper->run;
    double timeout = keeper->program->timeout, deadline, next_sample = sampled ? 0 : INFINITY;
    pid_t pid;

    spawn->backing = run->backing;
    spawn->environment = run->environment;
    spawn->default_pool = run->default_pool;
    pid = spawn_program(spawn, &keeper->start);
    for (size_t i = 0; i < LENGTH(spawn->fd); i++)
        close_fd(&spawn->fd[i]);
    if (pid < 0) {
        fail(run, "cannot run %.200s: %s%s", name, strerror(-pid),
             pid == -ENOENT && strchr(name, ' ') ? " (there is no shell: use sh -c for one)" : "");
        return;
    }
    keeper->pid = pid;
    add_first_process(keeper, &keeper->tree);
    deadline = timeout > 0 ? keeper->start + timeout : INFINITY;
    while (keeper->pid && !keeper->stopping && monotonic() < deadline) {
        if (monotonic() >= next_sample)
            next_sample = sample(keeper);
        wait_for_events(keeper, fmin(deadline, next_sample));
    }
    if (keeper->stopping)
        fail(run, "interrupted");
    else if (keeper->pid)
        fail(run, "%.100s timed out: it still ran after --timeout %s", name,
             show_seconds(timeout).text);
    else if (WIFSIGNALED(keeper->status))
        fail(run, "%.100s was killed by signal %d (%s)", name, WTERMSIG(keeper->status),
             strsignal(WTERMSIG(keeper->status)));
    else if (keeper->status)
        fail(run, "%.100s failed with exit status %d", name, WEXITSTATUS(keeper->status));
}

/* Signals only our own children, whose ids cannot pass to another process before we reap them.
 * Their children become ours as they go. */
static void end_all_processes(struct keeper *keeper)
{
    CLEANUP(process_list_free) struct process_list children = { 0 }, terminated = { 0 };
    double start = monotonic();

    /* A script acts on the signal only after the command that it is waiting for. */
    if (keeper->pid && kill(-keeper->pid, SIGTERM) == 0)
        add_first_process(keeper, &terminated);
    while (reap(keeper)) {
        double waited = monotonic() - start;
        size_t refused = 0;

        tree_list(&keeper->root, &children, true);
        for (size_t i = 0; i < children.count; i++) {
            if (waited > SECONDS_TO_TERMINATE) {
                refused += kill(children.process[i].pid, SIGKILL) < 0;
            } else if (!process_list_has(&terminated, &children.process[i])) {
                kill(children.process[i].pid, SIGTERM);
                process_list_add(&terminated, &children.process[i]);
            }
        }
        if (waited > SECONDS_TO_DIE || (refused && refused == children.count)) {
            *keeper->run->failure = '\0';
            fail(keeper->run, "cannot end process %d, which the run left behind",
                 children.count ? children.process[0].pid : 0);
            return;
        }
        wait_for_events(keeper, monotonic() + 0.02);
    }
    for (enum output_stream stream = 0; stream < STREAMS; stream++) {
        /* Bounded, since a process outside the tree may have been handed the pipe. */
        for (int i = 0; i < 64 && read_stream(keeper, stream); i++)
            continue;
        line_reader_flush(&keeper->output[stream]);
    }
}

static void prepare(struct keeper *keeper)
{
    const char *const arguments[] = { "/bin/sh", "-c", keeper->program->prepare, NULL };
    int output = open_stream(keeper, PREPARE_OUTPUT);
    struct spawn spawn = { .arguments = arguments,
                           .may_gain_privileges = true,
                           .fd = { open("/dev/null", O_RDONLY | O_CLOEXEC), output,
                                   fcntl(output, F_DUPFD_CLOEXEC, 0) } };

    execute(keeper, &spawn, "--prepare", false);
}

static void measure(struct keeper *keeper)
{
    const struct program *program = keeper->program;
    const char *input = *program->input ? program->input : "/dev/null";
    struct spawn spawn = { .arguments = program->arguments.item,
                           .fd = { open(input, O_RDONLY | O_CLOEXEC) } };

    if (spawn.fd[0] < 0) {
        fail(keeper->run, "cannot read %.200s: %s", input, strerror(errno));
        return;
    }
    /* Unless the output is needed, spare the program the cost of a pipe. */
    spawn.fd[1] = program->metric || program->verbose ? open_stream(keeper, STANDARD_OUTPUT)
                                                      : open("/dev/null", O_WRONLY | O_CLOEXEC);
    spawn.fd[2] = open_stream(keeper, STANDARD_ERROR);
    keeper->counting = true;
    execute(keeper, &spawn, program->arguments.item[0], keeper->run->sampled);
    keeper->run->value = keeper->run->seconds = keeper->end - keeper->start;
}

static void supervise(const struct program *program, struct program_run *run, pid_t parent,
                      const sigset_t *signals)
{
    static struct keeper keeper;
    enum output_stream shown_stream = PREPARE_OUTPUT;
    size_t length;

    keeper.program = program;
    keeper.run = run;
    for (size_t i = 0; i < LENGTH(keeper.watched); i++)
        keeper.watched[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
    for (enum output_stream stream = 0; stream < PREPARE_OUTPUT; stream++) {
        keeper.output[stream].metric = program->metric;
        keeper.output[stream].match = &keeper.match;
    }
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_NAME, "thpmon-keeper");
    /* In a session of its own, it outlives whatever is sent to thpmon's process group. */
    keeper.watched[STREAMS].fd = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (keeper.watched[STREAMS].fd < 0 || setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent ||
        root_open_live(&keeper.root, "/proc", "/sys") < 0) {
        fail(run, "cannot watch over the run: %s", strerror(errno));
        return;
    }

    if (*program->prepare)
        prepare(&keeper);
    if (!*run->failure) {
        measure(&keeper);
        shown_stream = STANDARD_ERROR;
    }
    end_all_processes(&keeper);
    if (!*run->failure && program->metric) {
        if (metric_value(&keeper.match, &run->value, run->failure) || keeper.match.matched)
            return;
        shown_stream = *keeper.output[STANDARD_OUTPUT].last ? STANDARD_OUTPUT : STANDARD_ERROR;
    }
    length = strlen(run->failure);
    if (length && *keeper.output[shown_stream].last)
        snprintf(run->failure + length, sizeof run->failure - length, "; its last line was \"%s\"",
                 keeper.output[shown_stream].last);
}

void run_program(const struct program *program, struct program_run *run)
{
    struct program_run *shared =
        mmap(NULL, sizeof *run, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t parent = getpid(), pid;
    sigset_t signals, before;
    bool interrupted = false;
    int status = 0;

    *(struct program_run *)check_alloc(shared == MAP_FAILED ? NULL : shared) = *run;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    signal(SIGCHLD, SIG_DFL); /* if it came to us ignored, there would be no status to wait for */
    sigprocmask(SIG_BLOCK, &signals, &before);
    pid = *program->interrupted ? -1 : fork();
    if (pid == 0) {
        supervise(program, shared, parent, &signals);
        _exit(0);
    }
    if (pid < 0)
        fail(shared, "cannot start a process: %s", strerror(errno));
    while (pid > 0 && waitpid(pid, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(&signals, NULL);

        if (number == SIGINT || number == SIGTERM) {
            interrupted = true;
            kill(pid, SIGTERM);
        }
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (interrupted)
        raise(SIGTERM); /* hand it on to the caller's handler */
    if (status)
        fail(shared, "the process that watched over the run was killed");
    *run = *shared;
    munmap(shared, sizeof *run);
}
