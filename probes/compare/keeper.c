#include "probes/compare/keeper.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define SAMPLE_SECONDS 0.0005
#define SECONDS_TO_TERMINATE 2.0
#define SECONDS_FOR_SERVER 30.0 /* to terminate: a database writes a checkpoint */
#define SECONDS_TO_DIE 60.0     /* freeing a terabyte takes a while */

void run_fail(struct program_run *run, const char *format, ...)
{
    if (*run->failure)
        return;
    FORMAT_ARGUMENTS(run->failure, sizeof run->failure, format);
}

void run_fail_by_status(struct program_run *run, const char *name, int status)
{
    if (WIFSIGNALED(status))
        run_fail(run, "%.100s was killed by signal %d (%s)", name, WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        run_fail(run, "%.100s failed with exit status %d", name, WEXITSTATUS(status));
}

bool keeper_reap(struct keeper *keeper)
{
    struct program_run *run = keeper->run;
    struct rusage usage;
    int status;
    pid_t pid;

    while ((pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
        bool is_client = pid == keeper->pid && *keeper->program->server;

        if (pid == keeper->server) {
            keeper->server_status = status;
            keeper->server = 0;
        }
        if (pid == keeper->pid) {
            keeper->end = monotonic();
            keeper->status = status;
            keeper->pid = 0;
        }
        if (!keeper->counting || is_client)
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

void keeper_wait(struct keeper *keeper, double until)
{
    double seconds = fmin(fmax(until - monotonic(), 0), 3600);
    struct timespec wait = { (time_t)seconds, (long)(fmod(seconds, 1) * 1e9) };
    struct signalfd_siginfo received;

    if (ppoll(keeper->watched, LENGTH(keeper->watched), &wait, NULL) <= 0)
        return;
    if (keeper->watched[STREAMS].revents) {
        while (read(keeper->watched[STREAMS].fd, &received, sizeof received) > 0)
            keeper->stopping |= received.ssi_signo != SIGCHLD;
        keeper_reap(keeper);
    }
    for (enum output_stream stream = 0; stream < STREAMS; stream++)
        if (keeper->watched[stream].revents)
            read_stream(keeper, stream);
}

/* No file of a process shows its smaller THPs, so the host's count of them must do. */
static double host_smaller_bytes(struct keeper *keeper)
{
    const uint64_t size = keeper->run->backing->page_size;
    uint64_t count;

    if (keeper->run->backing->kind != BACKING_MTHP)
        return 0;
    return root_read_count(&keeper->root, ROOT_ONCE, &count, "%s/stats/nr_anon",
                           size_directory(THP_DIRECTORY, size).path) < 0
               ? NAN
               : (double)count * (double)size;
}

static void sample_tree(struct keeper *keeper)
{
    struct program_run *run = keeper->run;
    const double gained = host_smaller_bytes(keeper) - keeper->smaller_before;

    tree_sample(&keeper->root, &keeper->tree, &run->peak);
    run->smaller = isnan(gained) ? NAN : fmax(run->smaller, gained);
}

/* Returns when to sample next. Reading smaps holds up the program's own changes to its memory, and
 * a listing reads every process of the host, so both are paced by what they cost. That is CPU time:
 * on a busy host, waiting for a CPU must not make the samples rarer still. */
static double sample(struct keeper *keeper)
{
    double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID), sampled;

    sample_tree(keeper);
    sampled = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
    if (monotonic() < keeper->next_listing)
        return monotonic() + fmax(SAMPLE_SECONDS, sampled - start);
    tree_list(&keeper->root, &keeper->tree, *keeper->program->server ? keeper->pid : 0, false);
    keeper->next_listing = monotonic() + 4 * (clock_seconds(CLOCK_THREAD_CPUTIME_ID) - sampled);
    return monotonic() + sampled - start;
}

int keeper_open_stream(struct keeper *keeper, enum output_stream stream)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    close_fd(&keeper->watched[stream].fd);
    keeper->watched[stream].fd = ends[0];
    return ends[1];
}

static void add_first_process(struct keeper *keeper, struct process_list *list)
{
    struct process process;

    if (process_read(&keeper->root, keeper->pid, &process) == 0)
        process_list_add(list, &process);
}

struct spawn keeper_shell(struct keeper *keeper, const char *const arguments[4],
                          enum output_stream stream)
{
    int output = keeper_open_stream(keeper, stream);

    return (struct spawn){ .arguments = arguments,
                           .fd = { open("/dev/null", O_RDONLY | O_CLOEXEC), output,
                                   fcntl(output, F_DUPFD_CLOEXEC, 0) } };
}

pid_t keeper_spawn(struct keeper *keeper, struct spawn *spawn, const char *name, bool on_backing)
{
    struct program_run *run = keeper->run;
    pid_t pid;

    if (on_backing) {
        spawn->backing = run->backing;
        spawn->environment = run->environment;
        keeper->smaller_before = host_smaller_bytes(keeper);
    }
    pid = spawn_program(spawn, &keeper->start);
    for (size_t i = 0; i < LENGTH(spawn->fd); i++)
        close_fd(&spawn->fd[i]);
    if (pid < 0)
        run_fail(run, "cannot run %.200s: %s%s", name, strerror(-pid),
                 pid == -ENOENT && strchr(name, ' ') ? " (there is no shell: use sh -c for one)"
                                                     : "");
    return MAX(pid, 0);
}

void keeper_await(struct keeper *keeper, double deadline, bool sampled)
{
    double next_sample = sampled ? 0 : INFINITY;

    if (!*keeper->program->server)
        add_first_process(keeper, &keeper->tree);
    while (keeper->pid && !keeper->stopping && !keeper->server_status && monotonic() < deadline) {
        if (monotonic() >= next_sample)
            next_sample = sample(keeper);
        keeper_wait(keeper, fmin(deadline, next_sample));
    }
    if (keeper->stopping)
        run_fail(keeper->run, "interrupted");
}

void keeper_sample(struct keeper *keeper)
{
    tree_list(&keeper->root, &keeper->tree, keeper->pid, false);
    sample_tree(keeper);
}

/* Signals only our own children, whose ids cannot pass to another process before we reap them.
 * Their children become ours as they go. */
void keeper_end_all(struct keeper *keeper)
{
    CLEANUP(process_list_free) struct process_list children = { 0 }, terminated = { 0 };
    double start = monotonic();
    double patience =
        *keeper->program->server && !keeper->stopping ? SECONDS_FOR_SERVER : SECONDS_TO_TERMINATE;

    /* A script acts on the signal only after the command that it is waiting for. */
    if (keeper->pid && kill(-keeper->pid, SIGTERM) == 0)
        add_first_process(keeper, &terminated);
    while (keeper_reap(keeper)) {
        double waited = monotonic() - start;
        size_t refused = 0;

        tree_list(&keeper->root, &children, 0, true);
        for (size_t i = 0; i < children.count; i++) {
            if (waited > patience) {
                refused += kill(children.process[i].pid, SIGKILL) < 0;
            } else if (!process_list_has(&terminated, &children.process[i])) {
                kill(children.process[i].pid, SIGTERM);
                process_list_add(&terminated, &children.process[i]);
            }
        }
        if (waited > SECONDS_TO_DIE || (refused && refused == children.count)) {
            *keeper->run->failure = '\0';
            run_fail(keeper->run, "cannot end process %d, which the run left behind",
                     children.count ? children.process[0].pid : 0);
            return;
        }
        keeper_wait(keeper, monotonic() + 0.02);
    }
    for (enum output_stream stream = 0; stream < STREAMS; stream++) {
        /* Bounded, since a process outside the tree may have been handed the pipe. */
        for (int i = 0; i < 64 && read_stream(keeper, stream); i++)
            continue;
        line_reader_flush(&keeper->output[stream]);
    }
}
