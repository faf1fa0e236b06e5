#include "daemon/serve/storage.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "daemon/history/record.h"
#include "daemon/history/store.h"
#include "daemon/serve/judging.h"
#include "lib/child.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/privileges.h"

/* In seconds. */
#define SLOW_WRITE 10
#define FIRST_RETRY 0.25
#define LAST_RETRY 16
#define HAND_OVER 4 /* a lock that outlasts this delay is not that of a daemon which is ending */
#define TIME_TO_FINISH 3

#define UNDO_FILE "undos.json"
#define UNDO_FILE_LIMIT (16 * KIB)
#define UNDO_PREFIX "undos " /* of their line to the writer, which gives no answer to it */

struct storage {
    struct daemon *daemon;
    const struct timeline *timeline;
    struct store_config config;
    struct storage_state state;
    struct child writer;

    /* One record at a time is with the writer, until it answers. */
    struct daemon_start start;
    bool start_stored;
    size_t next;     /* the number of the first minute that is not stored */
    bool follows_on; /* the last record in the file is the minute before that */
    bool writing, resting;
    struct timer timer; /* ends the patience with a write, or the rest after a failure */
    double retry_delay;

    double bytes;
    uint64_t torn_lines, evicted_days;

    bool undos_restored;
    struct text saved_undos; /* as last sent */
};

static void send_saved_undos(const char *directory)
{
    CLEANUP(text_free) struct text path = { 0 }, content = { 0 };
    cJSON *message = check_alloc(cJSON_CreateObject()), *undos = NULL;
    char error[REASON_SIZE];

    text_printf(&path, "%s/" UNDO_FILE, directory);
    if (read_text_file(path.data, UNDO_FILE_LIMIT, 0, &content, error))
        undos = cJSON_Parse(text_string(&content));
    cJSON_AddItemToObject(message, "undos", undos ?: check_alloc(cJSON_CreateNull()));
    child_send(message);
}

/* If this fails, so does the history, which reports it. */
static void save_undos(const struct store *store, const char *content)
{
    CLEANUP(close_fd) int fd = -1;

    if (*content == '\n') {
        unlinkat(store->directory, UNDO_FILE, 0);
        return;
    }
    fd = day_file_open(store->directory, UNDO_FILE ".new", O_WRONLY | O_CREAT | O_TRUNC);
    if (fd >= 0 && write(fd, content, strlen(content)) == (ssize_t)strlen(content))
        renameat(store->directory, UNDO_FILE ".new", store->directory, UNDO_FILE);
}

static void append_record(struct store *store, const char *line)
{
    const int r = store_append(store, line, wall_clock(), clock_seconds(CLOCK_BOOTTIME));
    cJSON *answer = check_alloc(cJSON_CreateObject());

    json_count(answer, "errno", (uint64_t)-r);
    json_string(answer, "error", r < 0 ? store->error : "");
    if (r == 0)
        json_count(answer, "bytes", store_size(store));
    json_count(answer, "torn", store->torn_lines);
    json_count(answer, "evicted", store->evicted_days);
    store->torn_lines = store->evicted_days = 0;
    child_send(answer);
}

/* The child. It outlives a daemon that is killed by what it still has to write. */
static void write_records(void *data)
{
    struct store store = store_new(*(const struct store_config *)data);
    char *line = NULL;
    size_t size = 0;

    if (privileges_drop(0) < 0)
        _exit(1);
    prctl(PR_SET_NAME, "thpmon-storage");
    prctl(PR_SET_DUMPABLE, 0); /* it has a copy of the TLS key */
    send_saved_undos(store.config.path);
    while (getline(&line, &size, stdin) > 0 && strchr(line, '\n')) {
        if (skip_prefix(line, UNDO_PREFIX))
            save_undos(&store, skip_prefix(line, UNDO_PREFIX));
        else
            append_record(&store, line);
    }
}

static const char *reason_of(int error)
{
    if (error == ENOSPC || error == EDQUOT || error == EFBIG)
        return "full";
    if (error == EACCES || error == EPERM)
        return "denied";
    return error == EROFS ? "read_only" : error == EBUSY ? "locked" : "other";
}

static void set_trouble(struct storage *storage, const char *reason, const char *trouble)
{
    struct storage_state *state = &storage->state;

    if (reason && (!state->reason || !streq(reason, state->reason)))
        log_message(LOG_WARNING, "history is not being stored: %s", trouble);
    else if (!reason && state->reason)
        log_message(LOG_NOTICE, "history is being stored again");
    state->reason = reason;
    state->locked_out = reason && streq(reason, "locked");
    CLEAN_COPY(state->trouble, trouble);
}

static void on_timer(void *data)
{
    struct storage *storage = data;
    char trouble[REASON_SIZE];

    storage->resting = false;
    if (!storage->writing)
        return storage_catch_up(storage);
    FORMAT(trouble, "a write to %.200s has taken over %d s", storage->config.path, SLOW_WRITE);
    set_trouble(storage, "slow", trouble);
}

static void fail(struct storage *storage, const char *reason, const char *trouble)
{
    set_trouble(storage, reason, trouble);
    if (storage->state.locked_out && storage->retry_delay >= HAND_OVER)
        storage->next = storage->state.first_own = storage->timeline->count;
    storage->writing = storage->follows_on = false;
    storage->resting = true;
    timer_set(&storage->timer, storage->daemon->loop, storage->retry_delay, on_timer, storage);
    storage->retry_delay = fmin(2 * storage->retry_delay, LAST_RETRY);
}

static void count_events(struct storage *storage, const cJSON *answer)
{
    uint64_t torn = (uint64_t)json_get_real(answer, "torn");
    uint64_t evicted = (uint64_t)json_get_real(answer, "evicted");

    if (torn)
        log_message(LOG_NOTICE, "the history ended in a torn line, which will be skipped");
    storage->torn_lines += torn;
    storage->evicted_days += evicted;
}

static void on_answer(void *data, const cJSON *answer)
{
    struct storage *storage = data;
    int error;

    if (json_get(answer, "undos")) {
        if (!storage->undos_restored)
            judging_restore_undos(storage->daemon, json_get(answer, "undos"));
        storage->undos_restored = true;
        return;
    }
    error = (int)json_get_real(answer, "errno");
    count_events(storage, answer);
    if (error && error != EBADMSG) /* another try would not mend the record */
        return fail(storage, reason_of(error), json_get_string(answer, "error"));
    set_trouble(storage, error ? "other" : NULL, json_get_string(answer, "error"));
    timer_cancel(&storage->timer);
    storage->bytes = json_get_real(answer, "bytes");
    storage->next += storage->start_stored;
    storage->follows_on = storage->start_stored && !error;
    storage->start_stored = true;
    storage->writing = false;
    storage->retry_delay = FIRST_RETRY;
    storage_catch_up(storage);
}

static void on_writer_end(void *data, enum child_end end, const char *how)
{
    char trouble[REASON_SIZE];

    (void)end;
    FORMAT(trouble, "the process that writes it has ended: %s", how);
    fail(data, "other", trouble);
}

static bool start_writer(struct storage *storage)
{
    int r = storage->writer.pid ? 0
                                : child_fork(&storage->writer, storage->daemon->loop, write_records,
                                             &storage->config, -1);
    char trouble[REASON_SIZE];

    if (r < 0) {
        FORMAT(trouble, "cannot start the process that writes it: %s", strerror(-r));
        fail(storage, "other", trouble);
    }
    return r == 0;
}

static const struct minute *minute_number(const struct storage *storage, size_t number)
{
    return &storage->timeline->ring[number % KEPT_MINUTES];
}

static bool send_record(struct storage *storage, const struct minute *minute, bool with_findings)
{
    CLEANUP(text_free) struct text line = { 0 };

    json_render(&line, record_json(minute, with_findings), false);
    return send(storage->writer.fd, line.data, line.length, MSG_NOSIGNAL) == (ssize_t)line.length;
}

/* The start goes out at once, so that a disk that fails, and a daemon that keeps dying, show. */
static bool send_start(struct storage *storage)
{
    size_t number = MIN(storage->next, storage->timeline->count - 1);
    struct minute minute = minute_new(minute_number(storage, number)->time);

    minute.start = &storage->start;
    return send_record(storage, &minute, true);
}

static bool send_next(struct storage *storage)
{
    const struct minute *minute = minute_number(storage, storage->next);
    const struct minute *before = minute_number(storage, storage->next - 1);

    return send_record(storage, minute,
                       !storage->follows_on || before->time + 60 != minute->time ||
                           fmod(minute->time, FINDINGS_EVERY) == 0 ||
                           !minute_same_findings(before, minute));
}

/* After a day of failures, the timeline has moved on. */
static void skip_forgotten(struct storage *storage)
{
    if (storage->next + KEPT_MINUTES < storage->timeline->count) {
        storage->next = storage->timeline->count - KEPT_MINUTES;
        storage->follows_on = false;
    }
}

static void send_undos(struct storage *storage)
{
    CLEANUP(text_free) struct text line = { 0 };
    cJSON *undos = judging_undos(storage->daemon);

    if (!undos && !storage->saved_undos.length)
        return;
    text_put(&line, UNDO_PREFIX);
    if (undos)
        json_render(&line, undos, false);
    else
        text_put(&line, "\n");
    if (streq(line.data, text_string(&storage->saved_undos)))
        return;
    if (send(storage->writer.fd, line.data, line.length, MSG_NOSIGNAL) != (ssize_t)line.length)
        return child_kill(&storage->writer);
    storage->saved_undos.length = 0;
    text_put(&storage->saved_undos, line.data);
}

void storage_catch_up(struct storage *storage)
{
    if (storage->undos_restored && storage->start_stored && storage->writer.pid &&
        !storage->writing && !storage->state.reason)
        send_undos(storage);
    if (storage->timeline->count == 1 && storage->timeline->ring[0].start)
        storage->start = *storage->timeline->ring[0].start;
    if (storage->writing || storage->resting || !storage->timeline->count)
        return;
    skip_forgotten(storage);
    if ((storage->start_stored && storage->next + 1 >= storage->timeline->count) ||
        !start_writer(storage))
        return;
    storage->writing = true;
    if (storage->start_stored ? send_next(storage) : send_start(storage))
        timer_set(&storage->timer, storage->daemon->loop, SLOW_WRITE, on_timer, storage);
    else
        child_kill(&storage->writer);
}

struct storage *storage_open(struct daemon *daemon, const struct timeline *timeline)
{
    const struct settings *settings = daemon->settings;
    char *path = settings_storage_path(settings, "");
    struct storage *storage;

    if (!*path || settings->storage_retention == 0) {
        free(path);
        return NULL;
    }
    storage = check_alloc(malloc(sizeof *storage));
    *storage = (struct storage){
        .daemon = daemon,
        .timeline = timeline,
        .config = { path, settings->storage_retention, settings->storage_size },
        .state = { path, settings->storage_retention },
        .writer = { storage, on_answer, on_writer_end },
        .retry_delay = FIRST_RETRY,
        .bytes = NAN,
    };
    log_message(LOG_INFO, "keeping %s of history in %s",
                show_seconds(settings->storage_retention).text, path);
    start_writer(storage);
    return storage;
}

/* Sends the rest without waiting for each answer, until the writer has ended or the time is up. */
static void finish_writing(struct storage *storage)
{
    struct pollfd writer = { storage->writer.fd, POLLIN };
    double end = monotonic() + TIME_TO_FINISH;
    char answers[4096];

    if (!storage->start_stored && !storage->writing)
        send_start(storage);
    storage->next += storage->writing && storage->start_stored;
    skip_forgotten(storage);
    do {
        int unread = 0;

        while (storage->next < storage->timeline->count &&
               ioctl(writer.fd, TIOCOUTQ, &unread) == 0 && unread < 16 * (int)KIB &&
               send_record(storage, minute_number(storage, storage->next), true))
            storage->next++;
        if (storage->next >= storage->timeline->count)
            shutdown(writer.fd, SHUT_WR);
    } while (monotonic() < end && poll(&writer, 1, (int)(1e3 * fmax(end - monotonic(), 0))) > 0 &&
             read(writer.fd, answers, sizeof answers) > 0);
}

void storage_close(struct storage *storage)
{
    if (storage->timeline->count && start_writer(storage))
        finish_writing(storage);
    child_stop(&storage->writer);
    timer_cancel(&storage->timer);
    text_free(&storage->saved_undos);
    free((char *)storage->config.path);
    free(storage);
}

const struct storage_state *storage_state(const struct storage *storage)
{
    static const struct storage_state none = { .retention = KEPT_SECONDS };

    return storage ? &storage->state : &none;
}

void storage_collect(const struct storage *storage, struct snapshot *snapshot)
{
    const char *reason = storage->state.reason;

    snapshot_count(snapshot, M_STORAGE_SUCCESS, NULL, !reason);
    if (reason)
        snapshot_count(snapshot, M_STORAGE_FAILURE, LABELS(reason), 1);
    snapshot_whole(snapshot, M_STORAGE_BYTES, NULL, storage->bytes);
    snapshot_count(snapshot, M_STORAGE_EVENTS, LABELS("torn_line"), storage->torn_lines);
    snapshot_count(snapshot, M_STORAGE_EVENTS, LABELS("clock_step"),
                   storage->timeline->clock_steps);
    snapshot_count(snapshot, M_STORAGE_EVENTS, LABELS("evicted"), storage->evicted_days);
}
