#include "probes/bench/session.h"

#include "probes/process/room.h"

#define DEFAULT_PIECE (64 * KIB)
#define UNKNOWN_CACHE (32 * MIB)

/* A page size that cannot be used must not make the other backings work in gigabytes. */
static void choose_unit(struct session *session)
{
    bool thp_fits = !session->guard || session->host.thp_size <= SMALLEST_ROUND_BUFFER;

    session->chunk = MAX(2 * MIB, thp_fits ? session->host.thp_size : 0);
    for (struct contender *contender = session->contenders;
         contender < session->contenders + session->contender_count; contender++) {
        if (contender->backing.page_size <= session->chunk ||
            backing_ruled_out(session->root, &contender->backing, 1, contender->reason))
            continue;
        if (session->guard && contender->backing.page_size > SMALLEST_ROUND_BUFFER / 2)
            FORMAT(contender->reason, "pages of this size are too large for a scheduled round");
        else
            session->chunk = contender->backing.page_size;
    }
}

struct session *session_open(const struct bench_request *request, struct root *root,
                             char error[REASON_SIZE])
{
    uint64_t caches[CACHE_LEVELS];
    struct backings backings;
    struct session *session;
    struct host host;

    host_read(root, &host);
    if (backings_parse(root, &host, request->backings, false, &backings, error) < 0)
        return NULL;
    session = check_alloc(malloc(sizeof *session));
    *session = (struct session){ .request = request,
                                 .root = root,
                                 .host = host,
                                 .guard = request->guard,
                                 .contender_count = backings.count,
                                 .cache = host_caches(root, caches) ?: UNKNOWN_CACHE,
                                 .random = request->seed };
    for (size_t i = 0; i < backings.count; i++) {
        backings.backing[i].fixed_pool = true;
        session->contenders[i] =
            (struct contender){ .number = i, .backing = backings.backing[i], .huge_ratio = NAN };
    }
    choose_unit(session);
    session->usual_size = MIN(MAX(roundup(4 * session->cache, 4 * MIB), 128 * MIB), 512 * MIB);
    return session;
}

void session_run(struct session *session, size_t size, size_t piece)
{
    piece = piece ?: MAX(DEFAULT_PIECE, session->host.page_size);
    session->size = size;
    session->piece = session->experiment->sweep == SWEEP_PIECE ? piece : 0;
    session->began = load_read(&session->meter);
    session->experiment->run(session);
}

struct contender *session_next_arm(struct session *session, size_t from)
{
    while (from < session->contender_count && *session->contenders[from].reason)
        from++;
    return from < session->contender_count ? &session->contenders[from] : NULL;
}

bool session_continues(struct session *session)
{
    return !*session->request->interrupted && (!session->guard || guard_allows(session->guard));
}

bool session_yield(struct session *session)
{
    if (session->guard && !session->guard->outcome.skip)
        pace_rest(&session->guard->pace, false);
    return session_continues(session);
}

bool session_rest(struct session *session)
{
    if (!session_continues(session))
        return false;
    if (session->guard)
        pace_rest(&session->guard->pace, true);
    return true;
}

bool session_wants(const struct session *session, const char *name)
{
    const char *list = session->request->cases;

    if (session->guard && cases_include(session->experiment->headlines, name))
        return true;
    if (!session->guard && !*list)
        return !session->request->sweep || !session->experiment->swept_case ||
               streq(session->experiment->swept_case, name);
    for (const char *at = list; (at = strstr(at, name)); at++)
        if ((at == list || strchr(", ", at[-1])) && strchr(", ", at[strlen(name)]))
            return true;
    return false;
}

double session_room(struct session *session)
{
    struct room room = room_read(session->root);
    double held = 0, contenders = 0;

    for (size_t i = 0; i < session->contender_count; i++) {
        if (session->contenders[i].backing.kind != BACKING_HUGETLB) {
            held += (double)session->contenders[i].buffer.touched;
            contenders++;
        }
    }
    /* The margin is for page tables, rounding to huge pages and everyone else. */
    return ((fmin(room.host.available, room.cgroup.available) + held) * 0.85 - 8.0 * MIB) /
           fmax(contenders, 1);
}

struct result session_result(const struct session *session, const struct contender *contender,
                             const char *name, enum result_unit unit)
{
    struct result result = result_new(session->experiment->name, name, contender->backing.name);

    result.page_size = contender->backing.page_size;
    result.size = session->size;
    result.piece = session->piece;
    result.unit = unit;
    result.huge_ratio = contender->huge_ratio;
    result.cpu_busy = load_between(session->began, load_read(&session->meter));
    if (*contender->reason)
        result_void(&result, STATUS_SKIPPED, "%s", contender->reason);
    return result;
}

void session_emit(const struct session *session, const struct result *result)
{
    if (session_wants(session, result->name) && !(session->guard && session->guard->starved))
        session->request->on_result(session->request->data, result);
}

void session_skip(struct session *session, const char *name, enum result_unit unit,
                  const char *reason)
{
    for (size_t i = 0; i < session->contender_count; i++) {
        struct result result = session_result(session, &session->contenders[i], name, unit);

        result.huge_ratio = result.cpu_busy = NAN;
        result.threads = session->request->threads ?: 1;
        result_void(&result, STATUS_SKIPPED, "%s", reason);
        session_emit(session, &result);
    }
}

void session_progress(const struct session *session, const char *doing)
{
    char line[160];

    if (!session->request->on_progress)
        return;
    FORMAT(line, "%s, %s: %s", session->experiment->name, show_bytes((double)session->size).text,
           doing);
    session->request->on_progress(session->request->data, line);
}

bool session_team(struct session *session, struct team *team, unsigned threads, const int *cpus,
                  const char *name)
{
    char reason[REASON_SIZE];
    int r;

    if (session->guard && threads > session->placement.count) {
        session_skip(session, name, BYTES_PER_SECOND, "too few CPUs are idle");
        return false;
    }
    r = team_start(team, threads, cpus, session->placement.count);
    if (r < 0) {
        FORMAT(reason, "cannot start %u threads: %s", threads, strerror(-r));
        session_skip(session, name, BYTES_PER_SECOND, reason);
    }
    return r == 0;
}
