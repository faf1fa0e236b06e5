/* SIGHUP: reads the settings and the secrets again, and tells the sender how that went. */
#pragma once

#include "daemon/serve/daemon.h"

enum reload_result {
    RELOAD_DONE,
    RELOAD_FAILED,
    RELOAD_RESTARTS /* the daemon ends, and systemd starts it with the new settings */
};

/* Logs the result, and may end the loop. */
enum reload_result reload_settings(struct daemon *daemon);

/* Passes the result on, if the signal came from reload_ask. */
void reload_answer(const struct signalfd_siginfo *signal, enum reload_result result);

/* In another process of the same user: has the daemon reload, and returns its result, or a negative
 * errno. */
int reload_ask(pid_t daemon);

void reload_collect(const struct daemon *daemon, struct snapshot *snapshot);
