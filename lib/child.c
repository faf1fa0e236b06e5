#include "lib/child.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/json.h"
#include "lib/list.h"
#include "lib/log.h"
#include "lib/privileges.h"

/* Seconds for SIGKILL to work. A process in uninterruptible sleep outlives it. */
#define TIME_TO_DIE 5

#define THP_RESTORE "THPMON_PARENT_DISABLED_THP"

pid_t spawn_self(const char *const *arguments, int *output)
{
    CLEANUP(list_free) struct list all = { 0 };
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, ignored;
    int ends[2], error;
    pid_t pid;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    list_add(&all, "thpmon");
    list_add(&all, *arguments++);
    list_add(&all, "--log.level");
    list_add(&all, log_level());
    while (*arguments)
        list_add(&all, *arguments++);
    sigemptyset(&none);
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGPIPE);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &ignored);
    posix_spawn_file_actions_init(&actions);
    error = posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO)
                ?: posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, (char **)all.item,
                               environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return -error;
    }
    *output = ends[0];
    return pid;
}

/* Returns false if there was nothing to read. */
static bool read_messages(struct child *child)
{
    struct text *unread = &child->unread;
    ssize_t got = read(child->fd, text_room(unread, 16 * KIB), 16 * KIB);
    char *line = unread->data, *end;

    if (got == 0)
        sd_event_source_set_enabled(child->output, SD_EVENT_OFF);
    if (got <= 0)
        return false;
    if (child->on_bytes) {
        child->on_bytes(child->data, unread->data, (size_t)got);
        return true;
    }
    unread->length += (size_t)got;
    for (; (end = memchr(line, '\n', unread->length)); line = end + 1) {
        CLEANUP(json_free) cJSON *message = cJSON_ParseWithLength(line, (size_t)(end - line));

        unread->length -= (size_t)(end + 1 - line);
        if (message)
            child->on_message(child->data, message);
    }
    memmove(unread->data, line, unread->length);
    return true;
}

static void release(struct child *child)
{
    child->exit = sd_event_source_disable_unref(child->exit);
    child->output = sd_event_source_disable_unref(child->output);
    timer_cancel(&child->deadline);
    text_free(&child->unread);
    text_free(&child->unsent);
    close(child->fd);
    child->pid = 0;
}

/* A child that has closed its input gets no more of it. */
static void send_input(struct child *child)
{
    struct text *unsent = &child->unsent;
    ssize_t sent = send(child->fd, unsent->data, unsent->length, MSG_NOSIGNAL);

    if (sent < 0 && errno == EAGAIN)
        return;
    if (sent >= 0 && (size_t)sent < unsent->length) {
        unsent->length -= (size_t)sent;
        memmove(unsent->data, unsent->data + sent, unsent->length);
        return;
    }
    text_free(unsent);
    shutdown(child->fd, SHUT_WR);
    sd_event_source_set_io_events(child->output, EPOLLIN);
}

static int on_output(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct child *child = data;

    (void)source, (void)fd;
    if (events & EPOLLOUT)
        send_input(child);
    read_messages(child);
    return 0;
}

static int on_exited(sd_event_source *source, const siginfo_t *info, void *data)
{
    struct child *child = data;
    bool exited = info->si_code == CLD_EXITED;
    char how[80];

    (void)source;
    while (read_messages(child))
        continue;
    release(child);
    if (exited)
        FORMAT(how, "it exited with status %d", info->si_status);
    else if (child->late)
        FORMAT(how, "it was killed at its deadline");
    else
        FORMAT(how, "it got signal %d (%s)", info->si_status, strsignal(info->si_status));
    log_message(LOG_DEBUG, "child %d has ended: %s", info->si_pid, how);
    child->on_end(child->data,
                  exited        ? info->si_status ? CHILD_FAILED : CHILD_DONE
                  : child->late ? CHILD_LATE
                                : CHILD_KILLED,
                  how);
    return 0;
}

static void give_up(void *data)
{
    struct child *child = data;

    child->unreaped = child->pid;
    release(child);
    child->on_end(child->data, CHILD_LATE, "it was killed, and has not ended");
}

void child_kill(struct child *child)
{
    assert(child->pid > 0);
    kill(child->pid, SIGKILL);
    timer_set(&child->deadline, sd_event_source_get_event(child->exit), TIME_TO_DIE, give_up,
              child);
}

static void on_deadline(void *data)
{
    struct child *child = data;

    child->late = true;
    child_kill(child);
}

bool child_is_busy(struct child *child)
{
    if (child->pid || (child->unreaped && waitpid(child->unreaped, NULL, WNOHANG) == 0))
        return true;
    child->unreaped = 0;
    return false;
}

static int add_sources(struct child *child, sd_event *loop, pid_t pid)
{
    uint32_t events = child->unsent.length ? EPOLLIN | EPOLLOUT : EPOLLIN;
    int r;

    child->pid = pid;
    child->late = false;
    fcntl(child->fd, F_SETFL, O_NONBLOCK);
    r = sd_event_add_io(loop, &child->output, child->fd, events, on_output, child);
    if (r >= 0)
        r = sd_event_add_child(loop, &child->exit, pid, WEXITED, on_exited, child);
    return MIN(r, 0);
}

static int watch(struct child *child, sd_event *loop, pid_t pid)
{
    int r = add_sources(child, loop, pid);

    if (r < 0)
        child_stop(child);
    return r;
}

static int watch_until(struct child *child, sd_event *loop, pid_t pid, double deadline)
{
    int r = pid < 0 ? pid : watch(child, loop, pid);

    if (r == 0)
        timer_set(&child->deadline, loop, deadline, on_deadline, child);
    return r;
}

int child_start(struct child *child, sd_event *loop, const char *const *arguments, double deadline)
{
    pid_t pid = child_is_busy(child) ? -EBUSY : spawn_self(arguments, &child->fd);

    if (pid > 0)
        log_message(LOG_DEBUG, "started %s as child %d", arguments[0], pid);
    return watch_until(child, loop, pid, deadline);
}

int child_adopt(struct child *child, sd_event *loop, pid_t pid, int socket,
                const struct text *input, double deadline)
{
    int r;

    assert(input->length);
    child->fd = socket;
    text_add(&child->unsent, input->data, input->length);
    r = add_sources(child, loop, pid);
    if (r < 0) {
        kill(pid, SIGKILL);
        child->unreaped = pid;
        release(child);
        return r;
    }
    timer_set(&child->deadline, loop, deadline, on_deadline, child);
    return 0;
}

int child_fork(struct child *child, sd_event *loop, void (*work)(void *data), void *data,
               int shared)
{
    int ends[2], error;
    pid_t pid;

    if (child_is_busy(child))
        return -EBUSY;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    pid = fork();
    if (pid == 0) {
        if (dup2(ends[1], STDIN_FILENO) < 0 || dup2(ends[1], STDOUT_FILENO) < 0 ||
            (shared >= 0 && dup2(shared, CHILD_SHARED_FD) < 0))
            _exit(1);
        closefrom(CHILD_SHARED_FD + (shared >= 0));
        work(data);
        _exit(0);
    }
    error = errno;
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return -error;
    }
    child->fd = ends[0];
    return watch(child, loop, pid);
}

void child_stop(struct child *child)
{
    if (!child->pid)
        return;
    kill(child->pid, SIGKILL);
    for (double end = monotonic() + TIME_TO_DIE; waitpid(child->pid, NULL, WNOHANG) == 0;
         usleep(10000)) {
        if (monotonic() > end) {
            log_message(LOG_WARNING, "child %d was killed, and has not ended", child->pid);
            break;
        }
    }
    release(child);
}

void child_disable_own_thp(void)
{
    if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 0 && prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0)
        setenv(THP_RESTORE, "1", true);
}

void child_enter(const char *name, unsigned keep)
{
    CLEANUP(close_file) FILE *score = fopen("/proc/self/oom_score_adj", "we");
    struct pollfd parent = { .fd = STDOUT_FILENO };
    int r = privileges_drop(keep);

    if (r < 0)
        _exit(log_error(1, "cannot drop capabilities: %s", strerror(-r)));
    if (score) {
        fputs("1000", score);
        fflush(score);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, name);
    if (getenv(THP_RESTORE))
        prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);

    /* A daemon that died before the request has closed the pipe. */
    if (poll(&parent, 1, 0) > 0)
        _exit(1);
}

void child_send(cJSON *message)
{
    CLEANUP(text_free) struct text line = { 0 };

    json_render(&line, message, false);
    if (fputs(line.data, stdout) < 0 || fflush(stdout) != 0)
        _exit(1);
}
