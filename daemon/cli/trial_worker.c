#include "daemon/cli/trial_worker.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "daemon/cli/command.h"
#include "lib/log.h"

/* Seconds. Two interrupts within this are one key that bounced, or one signal to both processes. */
#define SAME_INTERRUPT 1

volatile sig_atomic_t trial_gives_up;

static void note_signal(int number)
{
    static double first_interrupt;

    interrupted = number;
    if (number == SIGINT && first_interrupt == 0)
        first_interrupt = monotonic();
    else if (number == SIGINT && monotonic() - first_interrupt > SAME_INTERRUPT)
        trial_gives_up = true;
}

/* Every signal that would end or suspend a process, but for those of a crash or a lost terminal. */
static sigset_t stopping_signals(void)
{
    static const int others[] = { SIGKILL, SIGSTOP, SIGCHLD, SIGCONT, SIGURG,  SIGWINCH,
                                  SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,  SIGTRAP, SIGSYS,
                                  SIGABRT, SIGPIPE, SIGTTIN, SIGTTOU };
    struct sigaction hangup;
    sigset_t set;

    sigfillset(&set);
    for (size_t i = 0; i < LENGTH(others); i++)
        sigdelset(&set, others[i]);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN) /* under nohup */
        sigdelset(&set, SIGHUP);
    return set;
}

/* In a process group of its own, a SIGKILL or a SIGSTOP to the shell's job does not reach it. */
static void become_worker(pid_t parent, const sigset_t *stopping)
{
    setpgid(0, 0);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(stopping, number) == 1)
            sigaction(number, &(struct sigaction){ .sa_handler = note_signal }, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTIN, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent)
        interrupted = SIGTERM;
}

static int forward_signals(pid_t worker, const sigset_t *awaited)
{
    int status;

    while (waitpid(worker, &status, WNOHANG) == 0) {
        int number = sigwaitinfo(awaited, NULL);

        if (number > 0 && number != SIGCHLD)
            kill(worker, number);
    }
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    return log_error(EXIT_FAILURE, "the trial got signal %d, and has not put the pages back",
                     WTERMSIG(status));
}

bool trial_worker_start(int *status)
{
    const sigset_t stopping = stopping_signals();
    const pid_t parent = getpid();
    sigset_t awaited = stopping;
    pid_t worker;

    sigaddset(&awaited, SIGCHLD);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    fflush(NULL);
    worker = fork();
    if (worker == 0) {
        become_worker(parent, &stopping);
        sigprocmask(SIG_UNBLOCK, &awaited, NULL);
        return true;
    }
    *status = worker < 0 ? log_error(EXIT_FAILURE, "cannot fork: %s", strerror(errno))
                         : forward_signals(worker, &awaited);
    return false;
}
