#include "daemon/serve/reload.h"

#include <sysexits.h>

#include "daemon/findings/mute.h"
#include "lib/file.h"
#include "lib/log.h"

#define WANTS_ANSWER 0x746870 /* the value that reload_ask sends with its SIGHUP */
#define ANSWER_SIGNAL SIGURG  /* harmless to a process that does not wait for it */
#define ANSWER_PATIENCE 80    /* seconds; systemd gives up on a reload after 90 */

static bool read_settings(const struct settings *current, struct settings *fresh)
{
    char error[REASON_SIZE];

    /* It would read as an empty file, which would take the secrets off the port. */
    if (is_anonymous_pipe(current->config))
        set_error(error, "%.200s is a pipe, which can be read only once", current->config);
    else if (settings_load(fresh, command_find("serve"), current->arguments, error) >= 0 &&
             check_mutes(fresh, error))
        return true;
    return log_error(false, "reload failed, and the old settings stay: %s", error);
}

static bool apply_to_web(struct daemon *daemon, const struct settings *fresh,
                         struct list *changed_secrets)
{
    enum web_change change = web_reload(&daemon->web, daemon->settings, fresh, changed_secrets);

    if (change == WEB_DEAF) {
        sd_event_exit(daemon->loop, EXIT_FAILURE);
        return log_error(false, "reload failed, and no address is left to listen on");
    }
    web_set_locked(&daemon->web, change == WEB_FAILED);
    if (change != WEB_UNCHANGED) { /* its connection may have been closed with the others */
        self_check_stop(&daemon->self_check);
        self_check_start(&daemon->self_check);
    }
    return change != WEB_FAILED ||
           log_error(false, "reload failed, so the port is locked until one succeeds");
}

static bool is_listed(const struct list *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (streq(names->item[i], name))
            return true;
    return false;
}

/* Keeps the fresh settings, and leaves those of the reload before in their place, to be freed. */
static void adopt(struct daemon *daemon, struct settings *fresh, const struct list *changed_secrets)
{
    CLEANUP(text_free) struct text applied = { 0 }, waiting = { 0 };
    struct settings *current = &daemon->current, outdated = daemon->reloaded;

    FOR_ROWS (row) {
        if (option_differs(row, current, fresh) || is_listed(changed_secrets, row->name))
            text_printf(row->reloads ? &applied : &waiting, " %s", row->name);
        if (row->reloads)
            option_copy(row, current, fresh);
    }
    daemon->reloaded = *fresh;
    *fresh = outdated;
    daemon->restart_needed = waiting.length;
    settings_apply_to_sources(current, &daemon->sources);
    daemon->sources.facts.settings_time = 0; /* our options decide which kernel settings are read */
    log_set_level(current->log_level);
    daemon_reload_parts(daemon);
    if (waiting.length)
        log_message(LOG_WARNING, "a restart is needed to change:%s", waiting.data);
    log_message(LOG_INFO, "reloaded; changed:%s", applied.length ? applied.data : " nothing");
}

enum reload_result reload_settings(struct daemon *daemon)
{
    CLEANUP(settings_free) struct settings fresh = { 0 };
    CLEANUP(list_free) struct list changed_secrets = { 0 };

    daemon->reload_failed = true;
    if (!read_settings(daemon->settings, &fresh))
        return RELOAD_FAILED;

    /* The daemon cannot read the originals, so it cannot even tell whether they have changed. */
    if (access_uses_credentials(&fresh)) {
        log_message(LOG_NOTICE, "reloading by a restart, since only then does systemd read the "
                                "credentials again");
        sd_event_exit(daemon->loop, EX_TEMPFAIL);
        return RELOAD_RESTARTS;
    }
    if (!apply_to_web(daemon, &fresh, &changed_secrets))
        return RELOAD_FAILED;
    daemon->reload_failed = false;
    adopt(daemon, &fresh, &changed_secrets);
    return RELOAD_DONE;
}

void reload_answer(const struct signalfd_siginfo *signal, enum reload_result result)
{
    if (signal->ssi_code == SI_QUEUE && signal->ssi_int == WANTS_ANSWER)
        sigqueue((pid_t)signal->ssi_pid, ANSWER_SIGNAL, (union sigval){ .sival_int = (int)result });
}

int reload_ask(pid_t daemon)
{
    sigset_t awaited;
    siginfo_t answer;

    sigemptyset(&awaited);
    sigaddset(&awaited, ANSWER_SIGNAL);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    if (sigqueue(daemon, SIGHUP, (union sigval){ .sival_int = WANTS_ANSWER }) < 0)
        return -errno;
    for (double end = monotonic() + ANSWER_PATIENCE; monotonic() < end;) {
        bool has_ended = kill(daemon, 0) < 0; /* asked first, as it may answer and then end */

        if (sigtimedwait(&awaited, &answer, &(struct timespec){ .tv_sec = 1 }) > 0 &&
            answer.si_pid == daemon)
            return answer.si_value.sival_int;
        if (has_ended)
            return -ESRCH;
    }
    return -ETIMEDOUT;
}

void reload_collect(const struct daemon *daemon, struct snapshot *snapshot)
{
    snapshot_count(snapshot, M_RELOAD_SUCCESSFUL, NULL, !daemon->reload_failed);
    snapshot_count(snapshot, M_RESTART_NEEDED, NULL, daemon->restart_needed);
}
