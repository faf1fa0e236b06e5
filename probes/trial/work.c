#include "probes/trial/work.h"

#include <ctype.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "probes/measure/spawn.h"

#define COUNTER_TIMEOUT 10 /* seconds */
#define LONGEST_OUTPUT 4096
#define SATURATED 0.9

bool counter_parse(const char *text, double *value)
{
    static const char blanks[] = " \t\r\n";
    const char *start = text + strspn(text, blanks);
    char *end;

    *value = strtod(start, &end);
    return isdigit((unsigned char)*start) && isfinite(*value) &&
           end == start + strspn(start, "0123456789.eE+-") && !end[strspn(end, blanks)];
}

/* Reads until the process has ended and nothing is left. Returns NULL, or what went wrong. */
static const char *collect(pid_t pid, int fd, const volatile sig_atomic_t *interrupted,
                           struct text *output)
{
    CLEANUP(close_fd) int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    struct pollfd events[] = { { fd, POLLIN }, { pidfd, POLLIN } };

    for (double end = monotonic() + COUNTER_TIMEOUT; monotonic() < end;) {
        char piece[256];
        ssize_t got;

        if (*interrupted)
            return "was interrupted";
        if (output->length > LONGEST_OUTPUT)
            return "prints far more than one number";
        if (poll(events, LENGTH(events), 100) <= 0)
            continue;
        if (!events[0].revents)
            return NULL;
        got = read(fd, piece, sizeof piece);
        if (got > 0)
            text_add(output, piece, (size_t)got);
        else
            events[0].fd = -1;
    }
    return "did not end within " DIGITS_OF(COUNTER_TIMEOUT) " s";
}

bool counter_read(const char *flag, const char *command, const volatile sig_atomic_t *interrupted,
                  double *value, char error[REASON_SIZE])
{
    CLEANUP(text_free) struct text output = { 0 };
    CLEANUP(close_fd) int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    const char *arguments[] = { "/bin/sh", "-c", command, NULL }, *failure;
    int ends[2], status = 0;
    double start;
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return set_error(error, "%s: %s", flag, strerror(errno));
    pid = spawn_program(&(struct spawn){ .arguments = arguments,
                                         .may_gain_privileges = true,
                                         .fd = { input, ends[1], STDERR_FILENO } },
                        &start);
    close(ends[1]);
    failure = pid < 0 ? strerror(-pid) : collect(pid, ends[0], interrupted, &output);
    close(ends[0]);
    if (pid > 0) {
        kill(-pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    }
    if (failure)
        return set_error(error, "%s %s", flag, failure);
    if (WIFSIGNALED(status))
        return set_error(error, "%s got signal %d", flag, WTERMSIG(status));
    if (status)
        return set_error(error, "%s exited with status %d", flag, WEXITSTATUS(status));
    if (strlen(text_string(&output)) == output.length && counter_parse(text_string(&output), value))
        return true;
    while (output.length && isspace((unsigned char)output.data[output.length - 1]))
        output.data[--output.length] = '\0';
    return set_error(error, "%s must print one number and nothing else, but printed \"%.80s\"",
                     flag, text_string(&output));
}

struct cpu_reading cpu_read(const struct trial_plan *plan)
{
    struct cpu_reading reading = { .time = monotonic() };

    for (size_t i = 0; i < plan->member_count; i++) {
        const struct member *member = &plan->member[i];
        struct timespec time;
        clockid_t clock;

        /* Once it has ended, its pid may be another's. */
        if (clock_getcpuclockid(member->process.pid, &clock) != 0 ||
            clock_gettime(clock, &time) < 0 || member_has_ended(member))
            continue;
        reading.seconds += (double)time.tv_sec + (double)time.tv_nsec / 1e9;
        reading.processes++;
    }
    return reading;
}

static int compare_threads(const void *a, const void *b)
{
    uint64_t x = ((const struct thread_time *)a)->id, y = ((const struct thread_time *)b)->id;

    return (x > y) - (x < y);
}

/* schedstat: "5310285 120993 41", nanoseconds on a CPU and waiting for one, and time slices. */
void thread_times_read(struct thread_times *times, struct root *root, const struct trial_plan *plan)
{
    *times = (struct thread_times){ .time = monotonic() };
    for (size_t i = 0; i < plan->member_count; i++) {
        CLEANUP(names_free) struct names ids = { 0 };
        pid_t pid = plan->member[i].process.pid;

        root_list_directories(root, &ids, "proc/%d/task", pid);
        for (size_t k = 0; k < ids.count; k++) {
            uint64_t id, ran, waited;
            const char *at;
            char *text;

            if (parse_count(ids.name[k], &id) < 0 ||
                root_read(root, ROOT_ONCE, &text, "proc/%d/task/%s/schedstat", pid, ids.name[k]) <
                    0)
                continue;
            at = text;
            if (scan_count(&at, &ran) == 0 && scan_count(&at, &waited) == 0)
                *APPEND(times->thread, times->count) =
                    (struct thread_time){ id, (double)(ran + waited) / 1e9 };
        }
    }
    if (times->count)
        qsort(times->thread, times->count, sizeof *times->thread, compare_threads);
}

void thread_times_free(struct thread_times *times)
{
    free(times->thread);
}

bool threads_are_saturated(const struct thread_times *before, const struct thread_times *after)
{
    for (size_t i = 0; before->count && i < after->count; i++) {
        const struct thread_time *now = &after->thread[i];
        const struct thread_time *then =
            bsearch(now, before->thread, before->count, sizeof *now, compare_threads);

        if (then && now->runnable - then->runnable > SATURATED * (after->time - before->time))
            return true;
    }
    return false;
}
