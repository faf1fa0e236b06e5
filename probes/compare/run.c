#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "probes/compare/server.h"

#define WATCHER_KILLED "the process that watched over the run was killed"

/* Runs --prepare or the program until its first process ends. Closes the descriptors. */
static void execute(struct keeper *keeper, struct spawn *spawn, const char *name, bool on_backing,
                    bool sampled)
{
    double timeout = keeper->program->timeout;

    keeper->pid = keeper_spawn(keeper, spawn, name, on_backing);
    if (!keeper->pid)
        return;
    keeper_await(keeper, timeout > 0 ? keeper->start + timeout : INFINITY, sampled);
    if (keeper->pid)
        run_fail(keeper->run, "%.100s timed out: it still ran after --timeout %s", name,
                 show_seconds(timeout).text);
    else if (keeper->status)
        run_fail_by_status(keeper->run, name, keeper->status);
}

static void prepare(struct keeper *keeper)
{
    const char *const arguments[] = { "/bin/sh", "-c", keeper->program->prepare, NULL };
    struct spawn spawn = keeper_shell(keeper, arguments, PREPARE_OUTPUT);

    spawn.may_gain_privileges = true;
    execute(keeper, &spawn, "--prepare", true, false);
}

static void measure(struct keeper *keeper)
{
    const struct program *program = keeper->program;
    const char *input = *program->input ? program->input : "/dev/null";
    struct spawn spawn = { .arguments = program->arguments.item,
                           .fd = { open(input, O_RDONLY | O_CLOEXEC) } };

    if (spawn.fd[0] < 0)
        return run_fail(keeper->run, "cannot read %.200s: %s", input, strerror(errno));
    /* Unless the output is needed, spare the program the cost of a pipe. */
    spawn.fd[1] = program->figure_count || program->verbose
                      ? keeper_open_stream(keeper, STANDARD_OUTPUT)
                      : open("/dev/null", O_WRONLY | O_CLOEXEC);
    spawn.fd[2] = keeper_open_stream(keeper, STANDARD_ERROR);
    keeper->counting = true;
    execute(keeper, &spawn, program->arguments.item[0], !*program->server, keeper->run->sampled);
    keeper->run->value[0] = keeper->run->seconds = keeper->end - keeper->start;
}

/* These two return the stream whose last line may explain a failure, or STREAMS. */
static enum output_stream take_steps(struct keeper *keeper)
{
    const struct program *program = keeper->program;
    const char *failure = keeper->run->failure;

    if (*program->prepare)
        prepare(keeper);
    if (*failure)
        return PREPARE_OUTPUT;
    if (*program->server)
        server_start(keeper);
    if (*failure)
        return strstr(failure, "--ready did") ? READY_OUTPUT : SERVER_OUTPUT;
    measure(keeper);
    if (*program->server)
        server_check(keeper);
    return skip_prefix(failure, "the server") ? SERVER_OUTPUT : STANDARD_ERROR;
}

static enum output_stream read_figures(struct keeper *keeper)
{
    struct program_run *run = keeper->run;

    for (size_t i = 0; i < keeper->program->figure_count; i++) {
        const struct printed_figure *figure = &keeper->program->figure[i];
        char flag[64];

        FORMAT(flag, "%s%s%s", figure->flag, *figure->name ? " " : "", figure->name);
        FORMAT(run->unit[i], "%s", keeper->match[i].unit);
        if (!metric_value(&keeper->match[i], flag, &run->value[i], run->failure))
            return keeper->match[i].matched                ? STREAMS
                   : *keeper->output[STANDARD_OUTPUT].last ? STANDARD_OUTPUT
                                                           : STANDARD_ERROR;
    }
    return STREAMS;
}

/* Makes this process the heir of all that it starts, and has it stop when its parent dies. In a
 * session of its own, it outlives whatever is sent to thpmon's process group. */
static bool become_reaper(struct keeper *keeper, const char *name, pid_t parent,
                          const sigset_t *signals)
{
    for (size_t i = 0; i < LENGTH(keeper->watched); i++)
        keeper->watched[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_NAME, name);
    keeper->watched[STREAMS].fd = signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (keeper->watched[STREAMS].fd >= 0 && setsid() >= 0 &&
        prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 &&
        getppid() == parent && root_open_live(&keeper->root, "/proc", "/sys") == 0)
        return true;
    run_fail(keeper->run, "cannot watch over the run: %s", strerror(errno));
    return false;
}

static void supervise(const struct program *program, struct program_run *run, pid_t parent,
                      const sigset_t *signals)
{
    static const enum output_stream with_figures[] = { STANDARD_OUTPUT, STANDARD_ERROR };
    static struct keeper keeper;
    enum output_stream shown_stream;
    size_t length;

    keeper.program = program;
    keeper.run = run;
    for (size_t i = 0; i < LENGTH(with_figures); i++) {
        struct line_reader *output = &keeper.output[with_figures[i]];

        output->figure = program->figure;
        output->figure_count = program->figure_count;
        output->match = keeper.match;
    }
    if (!become_reaper(&keeper, "thpmon-keeper", parent, signals))
        return;

    shown_stream = take_steps(&keeper);
    keeper_end_all(&keeper);
    if (!*run->failure)
        shown_stream = read_figures(&keeper);
    length = strlen(run->failure);
    if (length && shown_stream < STREAMS && *keeper.output[shown_stream].last)
        snprintf(run->failure + length, sizeof run->failure - length, "; its last line was \"%s\"",
                 keeper.output[shown_stream].last);
}

/* The keeper's parent. If the keeper is killed, the run's processes pass to it, and it ends them.
 * thpmon cannot do that itself, since it may have children that are not its to end. */
static void back_up_keeper(const struct program *program, struct program_run *run, pid_t parent,
                           const sigset_t *signals)
{
    static struct keeper backup;
    const pid_t self = getpid();

    backup.program = program;
    backup.run = run;
    if (!become_reaper(&backup, "thpmon-backup", parent, signals))
        return;
    backup.pid = fork();
    if (backup.pid == 0)
        return supervise(program, run, self, signals);
    if (backup.pid < 0)
        return run_fail(run, "cannot start a process: %s", strerror(errno));
    while (backup.pid) {
        keeper_wait(&backup, INFINITY);
        if (backup.pid && backup.stopping)
            kill(backup.pid, SIGTERM);
    }
    if (!backup.status)
        return;
    run_fail(run, WATCHER_KILLED);
    backup.stopping = true;
    keeper_end_all(&backup);
}

void run_program(const struct program *program, struct program_run *run)
{
    struct program_run *shared =
        mmap(NULL, sizeof *run, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t parent = getpid(), pid;
    sigset_t signals, before;
    struct sigaction hangup;
    int status = 0, interrupt = 0;

    *(struct program_run *)check_alloc(shared == MAP_FAILED ? NULL : shared) = *run;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    signal(SIGCHLD, SIG_DFL); /* if it came to us ignored, there would be no status to wait for */
    sigprocmask(SIG_BLOCK, &signals, &before);
    pid = *program->interrupted ? -1 : fork();
    if (pid == 0) {
        back_up_keeper(program, shared, parent, &signals);
        _exit(0);
    }
    if (pid < 0)
        run_fail(shared, "cannot start a process: %s", strerror(errno));
    while (pid > 0 && waitpid(pid, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(&signals, NULL);

        if (number > 0 && number != SIGCHLD) {
            interrupt = number;
            kill(pid, SIGTERM);
        }
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    if (interrupt)
        raise(interrupt); /* hand it on to the caller's handler */
    if (status)
        run_fail(shared, WATCHER_KILLED);
    *run = *shared;
    munmap(shared, sizeof *run);
}
