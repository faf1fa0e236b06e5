#include "probes/bench/fill.h"

#include "lib/hash.h"

/* A round on a slow host makes do with smaller buffers rather than spend it all on faults. It goes
 * on for longer while they are too close to the cache's size to say much about memory. */
#define BUDGET_FOR_FAULTS 0.35
#define BUDGET_TO_LEAVE_CACHE 0.6

/* From here on, a working set has enough pages to even out where they landed. */
#define LARGE_SIZE (32 * MIB)

#define FREED_IN_STEP (256 * KIB)

/* Tells what a round holds, so that a verdict does not take it for the host's. */
static void report_held(struct session *session)
{
    struct round_usage *usage;
    double asked, given;

    if (!session->guard)
        return;
    usage = &session->guard->outcome.usage;
    asked = usage->thp_faults + usage->thp_fallbacks;
    given = asked > 0 ? usage->thp_faults / asked : 0;
    usage->anon = usage->thp_anon = usage->hugetlb = 0;
    for (const struct arm *arm = session->arms; arm < session->arms + session->arm_count; arm++) {
        double bytes = (double)arm->buffer.touched;

        *(arm->backing.kind == BACKING_HUGETLB ? &usage->hugetlb : &usage->anon) += bytes;
        if (arm->backing.kind == BACKING_THP)
            usage->thp_anon += bytes * (isnan(arm->huge_ratio) ? given : arm->huge_ratio);
    }
    guard_report(session->guard);
}

static bool is_over_stall_budget(const struct session *session, const struct arm *arm)
{
    return session->guard && arm->backing.kind != BACKING_BASE &&
           session->guard->outcome.usage.stall_seconds >= session->guard->stall_budget;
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

void session_unmap(struct session *session)
{
    for (size_t i = 0; i < session->arm_count; i++)
        buffer_unmap(&session->arms[i].buffer);
    session->mapped = session->filled = 0;
    report_held(session);
}

void session_release(struct session *session)
{
    for (size_t i = 0; session->guard && i < session->arm_count; i++) {
        struct buffer *buffer = &session->arms[i].buffer;
        size_t piece = MAX(FREED_IN_STEP, session->arms[i].backing.page_size);

        while (buffer->touched) {
            size_t from = (buffer->touched - 1) / piece * piece;

            if (!session_yield(session))
                return;
            buffer_discard(buffer, from, MIN(piece, buffer->size - from));
            buffer->touched = from;
            if (from % (4 * session->unit) == 0)
                report_held(session);
        }
    }
    session_unmap(session);
}

void session_map(struct session *session, size_t bytes)
{
    session_release(session);
    if (!session_continues(session))
        return;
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

void arm_discard(struct arm *arm, size_t offset, size_t length)
{
    int r = buffer_discard(&arm->buffer, offset, length);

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
               show_seconds(session->guard->outcome.usage.stall_seconds).text,
               show_bytes((double)huge->buffer.touched).text);
    }
}

void session_verify(struct session *session, struct arm *arm)
{
    bool base = arm->backing.kind == BACKING_BASE;

    if (*arm->reason || !session_yield(session))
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
        size_t piece = arm->backing.kind == BACKING_BASE ? MAX(FAULT_PIECE, arm->backing.page_size)
                                                         : session->unit;

        if (*arm->reason || arm->buffer.touched >= MIN(at + session->unit, arm->buffer.size))
            continue;
        for (size_t from = at; from < at + session->unit && session_yield(session); from += piece) {
            session_before_faults(session, arm);
            if (touch)
                touch(data, arm, from, piece);
            buffer_touch(&arm->buffer, from, piece);
            session_after_faults(session, arm);
        }
    }
    if (at >= session->filled)
        report_held(session);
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
    size_t filled_before;

    if (session->mapped < bytes)
        session_map(session, bytes);
    filled_before = session->filled;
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
        if (isnan(arm->huge_ratio) || session->filled > filled_before)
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

/* A round's buffer is filled already. Its places overlap if they must. */
static struct places places_in_round(const struct session *session, size_t bytes)
{
    size_t spare = session->usual_size - MIN(bytes, session->usual_size);

    if (spare < bytes)
        return (struct places){ 1, 0, 0 };
    return (struct places){ PLACEMENTS, spare / (PLACEMENTS - 1) / MIB * MIB, PLACEMENTS };
}

struct places session_fill_places(struct session *session, size_t bytes)
{
    size_t count = bytes >= LARGE_SIZE ? 1 : PLACEMENTS, stride = roundup(bytes, 2 * MIB);

    if (session->guard)
        return places_in_round(session, bytes);
    for (double room = session_room(session); count > 1 && (double)(count * stride) > room;)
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
