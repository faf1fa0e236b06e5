#include "lib/launcher.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/child.h"
#include "lib/privileges.h"

/* Where the launcher keeps its end of the owner's socket. */
#define OWNER STDIN_FILENO

/* A request is one packet: the job's number, with the child's socket attached. */
struct launcher_packet {
    unsigned job;
    struct iovec content;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static void packet_init(struct launcher_packet *packet)
{
    *packet = (struct launcher_packet){
        .content = { &packet->job, sizeof packet->job },
        .message = { .msg_iov = &packet->content,
                     .msg_iovlen = 1,
                     .msg_control = packet->control,
                     .msg_controllen = sizeof packet->control },
    };
}

/* The socket that came with a packet, or -1. */
static int attached_socket(const struct launcher_packet *packet)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(&packet->message);
    int socket = -1;

    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof socket))
        memcpy(&socket, CMSG_DATA(header), sizeof socket);
    return socket;
}

static _Noreturn void run_job(const struct launcher_jobs *jobs, unsigned job, int socket)
{
    /* This also closes the way to the owner, so a child cannot answer for the launcher. */
    if (dup2(socket, STDIN_FILENO) < 0 || dup2(socket, STDOUT_FILENO) < 0)
        _exit(EXIT_FAILURE);
    closefrom(STDERR_FILENO + 1);
    child_enter(jobs->child_name, jobs->capabilities[job]);
    _exit(jobs->run(job, jobs->data));
}

/* Returns the child's pid or a negative errno. */
static pid_t fork_job(const struct launcher_jobs *jobs, unsigned job, int socket)
{
    long pid;

    if (job >= MAX_LAUNCHER_JOBS || socket < 0)
        return -EBADMSG;
    pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0)
        run_job(jobs, job, socket);
    return pid < 0 ? -errno : (pid_t)pid;
}

/* Returns false once the owner has gone. */
static bool serve_request(const struct launcher_jobs *jobs)
{
    CLEANUP(close_fd) int socket = -1;
    struct launcher_packet packet;
    pid_t answer;

    packet_init(&packet);
    if (TEMP_FAILURE_RETRY(recvmsg(OWNER, &packet.message, 0)) != sizeof packet.job)
        return false;
    socket = attached_socket(&packet);
    answer = fork_job(jobs, packet.job, socket);
    return send(OWNER, &answer, sizeof answer, MSG_NOSIGNAL) == sizeof answer;
}

static _Noreturn void serve_requests(const struct launcher_jobs *jobs, int owner)
{
    unsigned of_any_job = 0;

    for (size_t job = 0; job < MAX_LAUNCHER_JOBS; job++)
        of_any_job |= jobs->capabilities[job];
    if (privileges_drop(of_any_job) < 0 || dup2(owner, OWNER) < 0)
        _exit(EXIT_FAILURE);
    closefrom(STDERR_FILENO + 1);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "thpmon-launch");
    while (serve_request(jobs))
        continue;
    _exit(EXIT_SUCCESS);
}

int launcher_open(struct launcher *launcher, const struct launcher_jobs *jobs)
{
    int ends[2], error;
    pid_t pid;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    pid = fork();
    error = errno;
    if (pid == 0) {
        close(ends[0]);
        serve_requests(jobs, ends[1]);
    }
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return -error;
    }
    *launcher = (struct launcher){ pid, ends[0] };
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

int launcher_request(const struct launcher *launcher, unsigned job, int child_socket)
{
    struct launcher_packet packet;
    struct cmsghdr *header;

    packet_init(&packet);
    packet.job = job;
    header = CMSG_FIRSTHDR(&packet.message);
    *header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof child_socket),
                                .cmsg_level = SOL_SOCKET,
                                .cmsg_type = SCM_RIGHTS };
    memcpy(CMSG_DATA(header), &child_socket, sizeof child_socket);
    return sendmsg(launcher->socket, &packet.message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

pid_t launcher_answer(const struct launcher *launcher)
{
    pid_t answer;
    ssize_t got = recv(launcher->socket, &answer, sizeof answer, MSG_DONTWAIT);

    if (got < 0 && errno == EAGAIN)
        return 0;
    return got == sizeof answer ? answer : -EPIPE;
}
