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
    for (const struct contender *contender = session->contenders;
         contender < session->contenders + session->contender_count; contender++) {
        double bytes = (double)contender->buffer.touched;

        *(contender->backing.kind == BACKING_HUGETLB ? &usage->hugetlb : &usage->anon) += bytes;
        if (contender->backing.kind == BACKING_THP)
            usage->thp_anon +=
                bytes * (isnan(contender->huge_ratio) ? given : contender->huge_ratio);
    }
    guard_report(session->guard);
}

static bool is_over_stall_budget(const struct session *session, const struct contender *contender)
{
    return session->guard && contender->backing.kind != BACKING_BASE &&
           session->guard->outcome.usage.stall_seconds >= session->guard->stall_budget;
}

static void explain_mapping(struct contender *contender, int error)
{
    if (error == -EFAULT)
        FORMAT(contender->reason,
               "the hugetlb pool has pages, but this cgroup or cpuset may not take them");
    else if (error == -EMLINK)
        FORMAT(contender->reason, "this size needs more mappings than vm.max_map_count allows");
    else
        FORMAT(contender->reason, "cannot map the buffer: %s", strerror(-error));
}

void session_unmap(struct session *session)
{
    for (size_t i = 0; i < session->contender_count; i++)
        buffer_unmap(&session->contenders[i].buffer);
    session->mapped = session->filled = 0;
    report_held(session);
}

void session_release(struct session *session)
{
    for (size_t i = 0; session->guard && i < session->contender_count; i++) {
        struct buffer *buffer = &session->contenders[i].buffer;
        size_t piece = MAX(FREED_IN_STEP, session->contenders[i].backing.page_size);

        while (buffer->touched) {
            size_t from = (buffer->touched - 1) / piece * piece;

            if (!session_yield(session))
                return;
            buffer_discard(buffer, from, MIN(piece, buffer->size - from));
            buffer->touched = from;
            if (from % (4 * session->chunk) == 0)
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
    for (size_t i = 0; i < session->contender_count; i++) {
        struct contender *contender = &session->contenders[i];
        int r;

        if (*contender->reason && is_over_stall_budget(session, contender))
            continue;
        contender->huge_ratio = NAN;
        if (*contender->reason && contender->backing.page_size > session->chunk)
            continue;
        if (backing_ruled_out(session->root, &contender->backing, bytes, contender->reason))
            continue;
        r = buffer_map(&contender->buffer, session->root, &contender->backing, bytes);
        if (r < 0)
            explain_mapping(contender, r);
    }
}

void session_refresh(struct session *session, struct contender *contender, size_t offset)
{
    int r;

    if (contender->buffer.touched > offset)
        session_verify(session, contender);
    if (*contender->reason)
        return;
    r = buffer_refresh(&contender->buffer, session->root, offset);
    if (r < 0)
        explain_mapping(contender, r);
}

void contender_discard(struct contender *contender, size_t offset, size_t length)
{
    int r = buffer_discard(&contender->buffer, offset, length);

    if (r < 0)
        explain_mapping(contender, r);
}

void session_before_faults(struct session *session, const struct contender *contender)
{
    if (session->guard && contender->backing.kind != BACKING_BASE)
        guard_before_faults(session->guard);
}

void session_after_faults(struct session *session, const struct contender *contender)
{
    if (!session->guard || contender->backing.kind == BACKING_BASE ||
        guard_after_faults(session->guard))
        return;
    FOR_CONTENDERS (huge, session) {
        if (huge->backing.kind == BACKING_BASE)
            continue;
        huge->huge_ratio = buffer_huge_ratio(&huge->buffer, session->root);
        FORMAT(huge->reason,
               "fragmentation: stopped asking for huge pages after %s of stalls, at %s",
               show_seconds(session->guard->outcome.usage.stall_seconds).text,
               show_bytes((double)huge->buffer.touched).text);
    }
}

void session_verify(struct session *session, struct contender *contender)
{
    bool base = contender->backing.kind == BACKING_BASE;

    if (*contender->reason || !session_yield(session))
        return;
    contender->huge_ratio = buffer_huge_ratio(&contender->buffer, session->root);
    if (base && contender->huge_ratio > 0)
        FORMAT(contender->reason, "the kernel ignored MADV_NOHUGEPAGE");
    else if (!base && isnan(contender->huge_ratio))
        FORMAT(contender->reason, "cannot verify that the buffer got huge pages");
    else if (!base && contender->huge_ratio < HUGE_ENOUGH &&
             !backing_ruled_out(session->root, &contender->backing, 0, contender->reason))
        FORMAT(contender->reason, "fragmentation: only %.0f%% of the buffer got huge pages",
               floor(100 * contender->huge_ratio));
}

/* In turns, so that no backing gets the better part of physical memory. */
static void fill_unit(struct session *session, size_t at, touch_hook *touch, void *data)
{
    size_t order[MAX_BACKINGS] = { 0 };

    random_order(&session->random, order, session->contender_count);
    for (size_t i = 0; i < session->contender_count; i++) {
        struct contender *contender = &session->contenders[order[i]];
        size_t piece = contender->backing.kind == BACKING_BASE
                           ? MAX(FAULT_PIECE, contender->backing.page_size)
                           : session->chunk;

        if (*contender->reason ||
            contender->buffer.touched >= MIN(at + session->chunk, contender->buffer.size))
            continue;
        for (size_t from = at; from < at + session->chunk && session_yield(session);
             from += piece) {
            session_before_faults(session, contender);
            if (touch)
                touch(data, contender, from, piece);
            buffer_touch(&contender->buffer, from, piece);
            session_after_faults(session, contender);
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
    for (size_t at = 0; at < bytes && session_continues(session); at += session->chunk) {
        if (may_shrink && is_out_of_time(session, at)) {
            session->usual_size = at;
            break;
        }
        fill_unit(session, at, touch, data);
        session->filled = MAX(session->filled, at + session->chunk);
    }
    FOR_CONTENDERS (contender, session)
        if (isnan(contender->huge_ratio) || session->filled > filled_before)
            session_verify(session, contender);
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
    return fill(session, roundup(session->size, session->chunk), false, touch, data);
}

static bool pool_holds(struct session *session, const struct contender *contender, size_t bytes)
{
    char reason[REASON_SIZE];

    return bytes <= contender->buffer.size ||
           !backing_ruled_out(session->root, &contender->backing, bytes - contender->buffer.size,
                              reason);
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
    for (const struct contender *contender = session->contenders;
         contender < session->contenders + session->contender_count; contender++)
        if (contender->backing.kind == BACKING_HUGETLB && pool_holds(session, contender, stride))
            while (count > 1 && !pool_holds(session, contender, count * stride))
                count--;
    if (!session_fill(session, (count - 1) * stride + bytes))
        count = 0;
    return (struct places){ count, stride, bytes >= LARGE_SIZE ? 0 : count };
}
