#include "lib/launcher.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/json.h"
#include "lib/log.h"
#include "lib/privileges.h"

/* The owner waits so many seconds for the launcher's answer. */
#define PATIENCE 2

/* A job in place that nobody watches may hold the launcher up for so many seconds. */
#define LATE_JOB_DEADLINE 120

#define IN_PLACE "in_place"

/* A request is one line of JSON. Whoever takes it on answers with its pid. */
static int run_job(const struct launcher *launcher, const cJSON *request, bool in_place)
{
    pid_t pid = getpid();

    if (write(STDOUT_FILENO, &pid, sizeof pid) != sizeof pid)
        _exit(EXIT_FAILURE);
    return launcher->run(launcher->data, request, in_place);
}

/* Returns false if the owner has gone. */
static bool serve_request(const struct launcher *launcher, const char *line)
{
    CLEANUP(json_free) cJSON *request = cJSON_Parse(line);
    long pid;

    if (json_get(request, IN_PLACE))
        return printf("%d\n%c", run_job(launcher, request, true), LAUNCHER_END) > 0 &&
               fflush(stdout) == 0;
    pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0)
        _exit(run_job(launcher, request, false));
    return pid > 0 || write(STDOUT_FILENO, &(pid_t){ -errno }, sizeof(pid_t)) > 0;
}

static _Noreturn void serve_requests(const struct launcher *launcher, int socket)
{
    FILE *requests;
    char *line = NULL;
    size_t size = 0;

    if (dup2(socket, STDOUT_FILENO) < 0 || privileges_drop(launcher->keep) < 0)
        _exit(EXIT_FAILURE);
    closefrom(STDERR_FILENO + 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "thpmon-launch");
    requests = check_alloc(fdopen(STDOUT_FILENO, "r"));
    while (getline(&line, &size, requests) > 0 && serve_request(launcher, line))
        continue;
    _exit(EXIT_SUCCESS);
}

int launcher_open(struct launcher *launcher)
{
    const struct timeval patience = { PATIENCE };
    int ends[2], error;
    pid_t pid;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    pid = fork();
    error = errno;
    if (pid == 0)
        serve_requests(launcher, ends[1]);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return -error;
    }
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    launcher->pid = pid;
    launcher->socket = ends[0];
    launcher->is_late = false;
    return 0;
}

void launcher_close(struct launcher *launcher)
{
    if (!launcher->pid)
        return;
    close(launcher->socket);
    if (waitpid(launcher->pid, NULL, WNOHANG) == 0 && kill(launcher->pid, SIGKILL) == 0)
        waitpid(launcher->pid, NULL, 0);
    launcher->pid = 0;
}

/* Returns the child's pid or a negative errno. A slow launcher is kept for its capabilities. */
static pid_t request_child(struct launcher *launcher, const struct text *request)
{
    pid_t pid = 0;

    fcntl(launcher->socket, F_SETFL, 0);
    if (send(launcher->socket, request->data, request->length, MSG_NOSIGNAL) !=
        (ssize_t)request->length) {
        kill(launcher->pid, SIGKILL);
        return -EPIPE;
    }
    launcher->is_late = recv(launcher->socket, &pid, sizeof pid, MSG_WAITALL) != sizeof pid;
    launcher->late_child = 0;
    return launcher->is_late ? -ETIMEDOUT : pid;
}

void launcher_abandon(struct launcher *launcher, pid_t job)
{
    launcher->is_late = true;
    launcher->late_child = job;
    launcher->late_since = monotonic();
}

/* Returns whether that job has come and gone, and its output with it. Never waits. */
static bool discard_late_child(struct launcher *launcher)
{
    pid_t pid = launcher->late_child;
    bool has_ended;
    char output[4096];

    if (!pid) {
        if (recv(launcher->socket, &pid, sizeof pid, MSG_DONTWAIT) != sizeof pid)
            return false;
        launcher_abandon(launcher, pid);
    }
    has_ended = pid != launcher->pid;
    if (has_ended && pid > 0 && waitpid(pid, NULL, WNOHANG) == 0) {
        kill(pid, SIGKILL);
        return false;
    }
    for (ssize_t got; (got = recv(launcher->socket, output, sizeof output, MSG_DONTWAIT)) > 0;)
        has_ended |= output[got - 1] == LAUNCHER_END;
    if (!has_ended && monotonic() - launcher->late_since > LATE_JOB_DEADLINE)
        kill(launcher->pid, SIGKILL);
    launcher->is_late = !has_ended;
    return has_ended;
}

pid_t launcher_spawn(struct launcher *launcher, cJSON *request, bool in_place, int *output)
{
    CLEANUP(text_free) struct text line = { 0 };
    pid_t pid;
    int r;

    json_nonzero(request, IN_PLACE, in_place);
    json_render(&line, request, false);
    if (launcher->pid && waitpid(launcher->pid, NULL, WNOHANG) != 0) {
        log_message(LOG_WARNING, "the launcher of scans has died; until a restart they have no "
                                 "capabilities");
        close(launcher->socket);
        launcher->pid = 0;
    }
    r = launcher->pid ? 0 : launcher_open(launcher);
    if (r < 0)
        return r;
    if (launcher->is_late && !discard_late_child(launcher))
        return -ETIMEDOUT;
    *output = fcntl(launcher->socket, F_DUPFD_CLOEXEC, 0);
    if (*output < 0)
        return -errno;
    pid = request_child(launcher, &line);
    if (pid < 0)
        close(*output);
    return pid;
}
