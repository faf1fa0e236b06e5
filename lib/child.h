/* A process of thpmon that does what could block, and streams its results back. It drops its
 * capabilities, is the OOM killer's first choice, and dies with the daemon. */
#pragma once

#include <cJSON.h>

#include "lib/text.h"
#include "lib/timer.h"

enum child_end {
    CHILD_DONE,
    CHILD_FAILED,
    CHILD_KILLED,
    CHILD_LATE
};

struct child {
    /* Set by the owner. */
    void *data;
    void (*on_message)(void *data, const cJSON *message); /* for each line of JSON */
    void (*on_end)(void *data, enum child_end end, const char *how);
    void (*on_bytes)(void *data, const char *bytes, size_t length); /* in place of on_message */

    pid_t pid;      /* 0 unless it runs */
    pid_t unreaped; /* an earlier one that outlived its SIGKILL */
    int fd;
    bool late; /* it has passed its deadline */
    struct text unread, unsent;
    sd_event_source *output, *exit;
    struct timer deadline;
};

/* `arguments` starts with the subcommand and ends with NULL. Returns a negative errno, and then
 * calls nothing; -EBUSY while an earlier child outlives its SIGKILL. A child that is still there
 * after `deadline` seconds is killed. */
int child_start(struct child *child, sd_event *loop, const char *const *arguments, double deadline);

/* The same for a child that has been started already, such as by the launcher. Takes over the
 * socket to it, sends `input` there and then the end of file. On failure the child is killed. */
int child_adopt(struct child *child, sd_event *loop, pid_t pid, int socket,
                const struct text *input, double deadline);

/* The same without an exec or a deadline: the child has a copy of our memory, and runs `work`. Of
 * our descriptors it keeps standard error, and `shared`, unless that is -1, as CHILD_SHARED_FD.
 * What is written to child->fd comes to its standard input. */
#define CHILD_SHARED_FD 3
int child_fork(struct child *child, sd_event *loop, void (*work)(void *data), void *data,
               int shared);

/* Whether it runs, or an earlier one has outlived its SIGKILL. */
bool child_is_busy(struct child *child);

/* Kills a running child. on_end follows within seconds, whether it has died or not. */
void child_kill(struct child *child);

/* For shutdown: kills it if it runs and waits some seconds for it, without calling on_end. */
void child_stop(struct child *child);

/* Starts thpmon at our log level, with its standard output on a pipe. Returns the pid or a negative
 * errno. */
pid_t spawn_self(const char *const *arguments, int *output);

/* In the parent: disables THPs for it alone. An opt-out that it inherited holds for the children.
 */
void child_disable_own_thp(void);

/* In the child, before all else. `name` is what ps shows; `keep` is for privileges_drop. */
void child_enter(const char *name, unsigned keep);

/* In the child: sends the message and frees it. */
void child_send(cJSON *message);
