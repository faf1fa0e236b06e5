#include "probes/bench/session.h"

#include "lib/hash.h"
#include "probes/bench/room.h"

/* A round on a slow host makes do with smaller buffers rather than spend it all on faults. It goes
 * on for longer while they are too close to the cache's size to say much about memory. */
#define BUDGET_FOR_FAULTS 0.45
#define BUDGET_TO_LEAVE_CACHE 0.7

/* From here on, a working set has enough pages to even out where they landed. */
#define LARGE_SIZE (32 * MIB)

struct arm *session_next_arm(struct session *session, size_t from)
{
    while (from < session->arm_count && *session->arms[from].reason)
        from++;
    return from < session->arm_count ? &session->arms[from] : NULL;
}

bool session_continues(struct session *session)
{
    return !*session->request->interrupted && (!session->guard || guard_allows(session->guard));
}

bool session_wants(const struct session *session, const char *name)
{
    const char *list = session->request->cases;

    if (session->guard && experiment_lists(session->experiment->headlines, name))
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
    double held = 0, arms = 0;

    for (size_t i = 0; i < session->arm_count; i++) {
        if (session->arms[i].backing.kind != BACKING_HUGETLB) {
            held += (double)session->arms[i].buffer.touched;
            arms++;
        }
    }
    /* The margin is for page tables, rounding to huge pages and everyone else. */
    return ((fmin(room.host.available, room.cgroup.available) + held) * 0.85 - 8.0 * MIB) /
           fmax(arms, 1);
}

static bool is_over_stall_budget(const struct session *session, const struct arm *arm)
{
    return session->guard && arm->backing.kind != BACKING_BASE &&
           session->guard->stalled >= session->guard->stall_budget;
}

static void explain_mapping(struct arm *arm, int error)
{
    if (error == -EFAULT)
        FORMAT(arm->reason,
               "the hugetlb pool has pages, but this cgroup or cpuset may not take them");
    else if (error == -EMLINK)
        FORMAT(arm->reason, "this size needs more mappings than vm.max_map_count allows");
    else
        FORMAT(arm->reason, "cannot map the buffer: %s", strerror(-error));
}

void session_release(struct session *session)
{
    for (size_t i = 0; i < session->arm_count; i++)
        buffer_unmap(&session->arms[i].buffer);
    session->mapped = session->filled = 0;
}

void session_map(struct session *session, size_t bytes)
{
    session_release(session);
    session->mapped = bytes;
    for (size_t i = 0; i < session->arm_count; i++) {
        struct arm *arm = &session->arms[i];
        int r;

        if (*arm->reason && is_over_stall_budget(session, arm))
            continue;
        arm->huge_ratio = NAN;
        if (*arm->reason && arm->backing.page_size > session->unit)
            continue;
        if (backing_ruled_out(session->root, &arm->backing, bytes, arm->reason))
            continue;
        r = buffer_map(&arm->buffer, session->root, &arm->backing, bytes);
        if (r < 0)
            explain_mapping(arm, r);
    }
}

void session_refresh(struct session *session, struct arm *arm, size_t offset)
{
    int r;

    if (arm->buffer.touched > offset)
        session_verify(session, arm);
    if (*arm->reason)
        return;
    r = buffer_refresh(&arm->buffer, session->root, offset);
    if (r < 0)
        explain_mapping(arm, r);
}

void session_before_faults(struct session *session, const struct arm *arm)
{
    if (session->guard && arm->backing.kind != BACKING_BASE)
        guard_before_faults(session->guard);
}

void session_after_faults(struct session *session, const struct arm *arm)
{
    if (!session->guard || arm->backing.kind == BACKING_BASE || guard_after_faults(session->guard))
        return;
    FOR_ARMS (huge, session) {
        if (huge->backing.kind == BACKING_BASE)
            continue;
        huge->huge_ratio = buffer_huge_ratio(&huge->buffer, session->root);
        FORMAT(huge->reason,
               "fragmentation: stopped asking for huge pages after %s of stalls, at %s",
               show_seconds(session->guard->stalled).text,
               show_bytes((double)huge->buffer.touched).text);
    }
}

void session_verify(struct session *session, struct arm *arm)
{
    bool base = arm->backing.kind == BACKING_BASE;

    if (*arm->reason)
        return;
    arm->huge_ratio = buffer_huge_ratio(&arm->buffer, session->root);
    if (base && arm->huge_ratio > 0)
        FORMAT(arm->reason, "the kernel ignored MADV_NOHUGEPAGE");
    else if (!base && isnan(arm->huge_ratio))
        FORMAT(arm->reason, "cannot verify that the buffer got huge pages");
    else if (!base && arm->huge_ratio < HUGE_ENOUGH &&
             !backing_ruled_out(session->root, &arm->backing, 0, arm->reason))
        FORMAT(arm->reason, "fragmentation: only %.0f%% of the buffer got huge pages",
               floor(100 * arm->huge_ratio));
}

/* In turns, so that no backing gets the better part of physical memory. */
static void fill_unit(struct session *session, size_t at, touch_hook *touch, void *data)
{
    size_t order[MAX_BACKINGS] = { 0 };

    random_order(&session->random, order, session->arm_count);
    for (size_t i = 0; i < session->arm_count; i++) {
        struct arm *arm = &session->arms[order[i]];

        if (*arm->reason || arm->buffer.touched >= MIN(at + session->unit, arm->buffer.size))
            continue;
        session_before_faults(session, arm);
        if (touch)
            touch(data, arm, at);
        buffer_touch(&arm->buffer, at, session->unit);
        session_after_faults(session, arm);
    }
}

static bool is_out_of_time(const struct session *session, size_t at)
{
    return at >= SMALLEST_ROUND_BUFFER && at >= session->filled &&
           guard_spent(session->guard) >
               (at < 2 * session->cache ? BUDGET_TO_LEAVE_CACHE : BUDGET_FOR_FAULTS);
}

static bool fill(struct session *session, size_t bytes, bool may_shrink, touch_hook *touch,
                 void *data)
{
    if (session->mapped < bytes)
        session_map(session, bytes);
    session_progress(session, "faulting in");
    for (size_t at = 0; at < bytes && session_continues(session); at += session->unit) {
        if (may_shrink && is_out_of_time(session, at)) {
            session->usual_size = at;
            break;
        }
        fill_unit(session, at, touch, data);
        session->filled = MAX(session->filled, at + session->unit);
    }
    FOR_ARMS (arm, session)
        session_verify(session, arm);
    return session_continues(session);
}

bool session_fill(struct session *session, size_t bytes)
{
    return fill(session, bytes, false, NULL, NULL);
}

bool session_fill_first(struct session *session, touch_hook *touch, void *data)
{
    if (session->guard)
        return fill(session, session->usual_size, true, touch, data);
    return fill(session, roundup(session->size, session->unit), false, touch, data);
}

static bool pool_holds(struct session *session, const struct arm *arm, size_t bytes)
{
    char reason[REASON_SIZE];

    return bytes <= arm->buffer.size ||
           !backing_ruled_out(session->root, &arm->backing, bytes - arm->buffer.size, reason);
}

struct places session_fill_places(struct session *session, size_t bytes)
{
    double room = session->guard ? (double)session->usual_size : session_room(session);
    size_t count = bytes >= LARGE_SIZE ? 1 : PLACEMENTS, stride = roundup(bytes, 2 * MIB);

    while (count > 1 && (double)(count * stride) > room)
        count--;

    /* A small pool costs precision, not the result. */
    for (const struct arm *arm = session->arms; arm < session->arms + session->arm_count; arm++)
        if (arm->backing.kind == BACKING_HUGETLB && pool_holds(session, arm, stride))
            while (count > 1 && !pool_holds(session, arm, count * stride))
                count--;
    if (!session_fill(session, (count - 1) * stride + bytes))
        count = 0;
    return (struct places){ count, stride, bytes >= LARGE_SIZE ? 0 : count };
}

struct result session_result(const struct session *session, const struct arm *arm, const char *name,
                             enum unit unit)
{
    struct result result = result_new(session->experiment->name, name, arm->backing.name);

    result.page_size = arm->backing.page_size;
    result.size = session->size;
    result.piece = session->piece;
    result.unit = unit;
    result.huge_ratio = arm->huge_ratio;
    if (*arm->reason)
        result_void(&result, STATUS_SKIPPED, "%s", arm->reason);
    return result;
}

void session_emit(const struct session *session, const struct result *result)
{
    if (session_wants(session, result->name))
        session->request->on_result(session->request->data, result);
}

void session_skip(struct session *session, const char *name, enum unit unit, const char *reason)
{
    for (size_t i = 0; i < session->arm_count; i++) {
        struct result result = session_result(session, &session->arms[i], name, unit);

        result.huge_ratio = NAN;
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
