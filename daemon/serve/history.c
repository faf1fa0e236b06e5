#include "config.h"

#include "daemon/serve/history.h"

#include <malloc.h>

#include "daemon/history/journal.h"
#include "daemon/history/past.h"
#include "daemon/serve/rounds.h"
#include "daemon/serve/tracing.h"

struct history {
    struct timeline timeline;
    struct journal journal;
    struct storage *storage; /* or NULL */
    uint64_t stall_cursor;
};

/* There is a reading at each end of a round, so one flag fits all stalls since the last. */
static void add_stalls(struct daemon *daemon, bool in_round)
{
    struct history *history = daemon->history;
    struct tracer *tracer = daemon_tracer(daemon);
    const struct stall *stall;

    while (tracer && (stall = tracer_next_stall(tracer, &history->stall_cursor))) {
        if (is_background_thread(stall->comm, stall->cgroup))
            continue;
        minute_add_stall(timeline_latest(&history->timeline), stall, in_round);
        journal_add_stall(&history->journal, stall, in_round);
    }
}

static void add_start(struct daemon *daemon, const struct facts *facts)
{
    struct daemon_start start = {
        .time = daemon->started,
        .booted = root_is_live(&daemon->root) ? round(wall_clock() - facts->uptime) : NAN,
        .version = PACKAGE_VERSION,
    };

    FORMAT(start.kernel, "%s", facts->host.kernel);
    FORMAT(start.enabled, "%s", facts->thp.enabled);
    FORMAT(start.defrag, "%s", facts->thp.defrag);
    FORMAT(start.shmem, "%s", facts->thp.shmem);
    minute_set_start(timeline_latest(&daemon->history->timeline), &start);
}

void history_add(struct daemon *daemon, const struct facts *facts, const struct delta *delta,
                 const struct report *report, bool in_round)
{
    struct history *history = daemon->history;
    bool is_first = !history->timeline.count;

    timeline_add(&history->timeline, wall_clock() - (monotonic() - facts->time), facts, delta,
                 report);
    if (is_first)
        add_start(daemon, facts);
    add_stalls(daemon, in_round);
    journal_flush(&history->journal, monotonic());
    if (history->storage)
        storage_catch_up(history->storage);
}

void history_end_round(struct daemon *daemon, double started)
{
    timeline_end_round(&daemon->history->timeline, started, rounds_last(daemon),
                       rounds_results(daemon));
}

static void log_change(void *journal, const struct policy_change *change)
{
    journal_change(journal, change, monotonic());
}

static int start(struct daemon *daemon)
{
    struct history *history = daemon->history = check_alloc(calloc(1, sizeof *history));

    history->timeline.on_change = log_change;
    history->timeline.data = &history->journal;
    history->storage = storage_open(daemon, &history->timeline);
    return 0;
}

static void collect(struct daemon *daemon, struct snapshot *snapshot, const char *scraper)
{
    (void)scraper;
    if (daemon->history->storage)
        storage_collect(daemon->history->storage, snapshot);
}

static void stop(struct daemon *daemon)
{
    struct history *history = daemon->history;

    if (history->timeline.count)
        timeline_latest(&history->timeline)->stopped = wall_clock();
    if (history->storage)
        storage_close(history->storage);
    journal_free(&history->journal);
    timeline_free(&history->timeline);
    free(history);
}

const struct part history_part = { .start = start, .collect = collect, .stop = stop };

const struct storage_state *history_storage(const struct daemon *daemon)
{
    return storage_state(daemon->history->storage);
}

bool history_read_span(struct exchange *exchange, double usual, struct span *span)
{
    const char *since = exchange_query(exchange, "since"),
               *until = exchange_query(exchange, "until");
    char error[REASON_SIZE];
    double ago;

    if (!history_storage(exchange->data)->path && since && parse_duration(since, &ago) == 0 &&
        ago > KEPT_SECONDS)
        set_error(error, "since takes a time of up to 24h while no history is kept on disk: see "
                         "--storage.path");
    else if (span_parse(span, since, until && *until ? until : NULL, wall_clock(), usual, error))
        return true;
    reply_error(exchange, MHD_HTTP_BAD_REQUEST, "%s", error);
    return false;
}

struct history_request {
    struct minutes recent;
    const struct storage_state *storage;
    void (*put)(struct exchange *exchange, const struct minutes *minutes, void *data);
    void *data;
};

static void put_with_stored(struct exchange *exchange, void *data)
{
    struct history_request *request = data;
    struct minutes *recent = &request->recent, all;
    CLEANUP(past_free) struct past past = { 0 };
    int r = past_read(&past, request->storage->path, THIS_HOST, recent->span);

    if (r < 0) {
        recent->trouble = strerror(-r);
        return request->put(exchange, recent, request->data);
    }
    for (size_t i = 0; i < recent->count; i++)
        if (recent->first + i >= request->storage->first_own)
            past_add(&past, minute_at(recent, i));
    all = past_minutes(&past, recent->span);
    all.round_running = recent->round_running;
    request->put(exchange, &all, request->data);
}

static bool memory_suffices(const struct minutes *recent)
{
    const struct minute *before = minute_at(recent, -1);

    if (recent->span.open)
        return before || (recent->count == KEPT_MINUTES && recent->seconds <= KEPT_SECONDS + 1);
    return before && before->time + 60 <= recent->span.since;
}

static void refuse_for_now(struct exchange *exchange, const char *trouble)
{
    exchange->header = (struct header){ "Retry-After", "5" };
    reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "the stored history could not be read: %s",
                trouble);
}

void history_reply(struct exchange *exchange, struct span span, bool needs_all,
                   void (*put)(struct exchange *exchange, const struct minutes *minutes,
                               void *data),
                   void *data)
{
    struct daemon *daemon = exchange->data;
    struct history_request request = { .storage = history_storage(daemon),
                                       .put = put,
                                       .data = data };
    struct minutes *recent = &request.recent;

    if (daemon_tracer(daemon))
        tracer_read(daemon_tracer(daemon));
    add_stalls(daemon, rounds_running(daemon));
    *recent = timeline_span(&daemon->history->timeline, span, monotonic());
    recent->round_running = span.open && rounds_running(daemon);
    if (request.storage->path && !memory_suffices(recent)) {
        if (request.storage->locked_out)
            recent->trouble = request.storage->trouble;
        else if (!(recent->trouble = reply_from_child(exchange, put_with_stored, &request)))
            return;
        else if (needs_all)
            return refuse_for_now(exchange, recent->trouble);
    }
    put(exchange, recent, data);
    malloc_trim(0); /* a whole day's text takes megabytes */
}
