#include "lib/launcher.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/json.h"
#include "lib/list.h"
#include "lib/log.h"
#include "lib/privileges.h"

/* The owner waits so many seconds for the launcher's answer. */
#define PATIENCE 2

/* A request is a JSON array of arguments on one line. The child answers with its pid. */
static _Noreturn void run_child(const struct launcher *launcher, const char *request)
{
    cJSON *arguments = cJSON_Parse(request), *argument;
    struct list list = { 0 };
    pid_t pid = getpid();

    cJSON_ArrayForEach (argument, arguments)
        list_add(&list, cJSON_GetStringValue(argument) ?: "");
    if (!list.count || write(STDOUT_FILENO, &pid, sizeof pid) != sizeof pid)
        _exit(EXIT_FAILURE);
    _exit(launcher->run(launcher->data, (char **)list.item));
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
    while (getline(&line, &size, requests) > 0) {
        long pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);

        if (pid == 0)
            run_child(launcher, line);
        if (pid < 0 && write(STDOUT_FILENO, &(pid_t){ -errno }, sizeof(pid_t)) < 0)
            break;
    }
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
    kill(launcher->pid, SIGKILL);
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

/* Returns whether that child has come and gone, and its output with it. Never waits. */
static bool discard_late_child(struct launcher *launcher)
{
    pid_t *pid = &launcher->late_child;
    char output[4096];

    if (!*pid && recv(launcher->socket, pid, sizeof *pid, MSG_DONTWAIT) != sizeof *pid)
        return false;
    if (*pid > 0 && waitpid(*pid, NULL, WNOHANG) == 0) {
        kill(*pid, SIGKILL);
        return false;
    }
    while (recv(launcher->socket, output, sizeof output, MSG_DONTWAIT) > 0)
        continue;
    return true;
}

pid_t launcher_spawn(struct launcher *launcher, const char *const *arguments, int *output)
{
    CLEANUP(text_free) struct text request = { 0 };
    int count = 0, r;
    pid_t pid;

    while (arguments[count])
        count++;
    json_render(&request, check_alloc(cJSON_CreateStringArray(arguments, count)), false);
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
    pid = request_child(launcher, &request);
    if (pid < 0)
        close(*output);
    return pid;
}
