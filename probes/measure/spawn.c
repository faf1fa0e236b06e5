#include "probes/measure/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static void set_environment(const struct spawn *spawn)
{
    setenv("THPMON_BACKING", spawn->backing->name, true);
    for (size_t i = 0; i < spawn->environment->count; i++)
        putenv((char *)spawn->environment->item[i]);
}

/* Emptying the inheritable set empties the ambient one too, and exec then drops the rest. Root's
 * own capabilities come back with exec, as they would from a shell. */
static int drop_capabilities(void)
{
    cap_t capabilities = check_alloc(cap_get_proc());
    int r;

    if (geteuid() == 0)
        cap_clear_flag(capabilities, CAP_INHERITABLE);
    else
        cap_clear(capabilities);
    r = cap_set_proc(capabilities);
    cap_free(capabilities);
    return r;
}

/* Returns -1 and leaves errno set if it fails. */
static int prepare_exec(const struct spawn *spawn)
{
    sigset_t none;

    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (spawn->backing)
        set_environment(spawn);
    for (int fd = 0; fd < 3; fd++)
        if (dup2(spawn->fd[fd], fd) < 0)
            return -1;
    if (setpgid(0, 0) < 0 || drop_capabilities() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        return -1;
    /* A program that became another user could be neither sampled nor ended. */
    if (!spawn->may_gain_privileges && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return spawn->backing && spawn->backing->kind == BACKING_BASE
               ? prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)
               : 0;
}

pid_t spawn_program(const struct spawn *spawn, double *start)
{
    int report[2], error = 0;
    pid_t pid;

    if (pipe2(report, O_CLOEXEC) < 0)
        return -errno;
    /* Not vfork or posix_spawn: disabling THP in a borrowed address space would disable ours. */
    pid = fork();
    if (pid == 0) {
        int r = prepare_exec(spawn);

        *start = monotonic();
        if (write(report[1], start, sizeof *start) > 0 && r == 0)
            execvp(spawn->arguments[0], (char *const *)spawn->arguments);
        error = errno;
        _exit(write(report[1], &error, sizeof error) < 0 ? 126 : 127);
    }
    if (pid < 0)
        error = errno;
    close(report[1]);
    if (pid > 0 && read(report[0], start, sizeof *start) != sizeof *start)
        error = ECHILD;
    if (pid > 0 && (error || read(report[0], &error, sizeof error) > 0))
        waitpid(pid, NULL, 0);
    close(report[0]);
    return error ? -error : pid;
}
