#include "daemon/history/span.h"

#define UNWRITTEN 180 /* seconds: so much may be missing at the end while a daemon runs */

static bool read_time(const char *name, const char *text, double now, double *time, char *error)
{
    return parse_moment(text, now, time) ||
           set_error(error, "%s takes " MOMENT_FORMS ", not \"%.40s\"", name, text);
}

bool span_parse(struct span *span, const char *since, const char *until, double now, double usual,
                char error[REASON_SIZE])
{
    *span = (struct span){ .until = now, .open = !until };
    if (until && !read_time("until", until, now, &span->until, error))
        return false;
    span->open |= span->until >= now; /* the future is no gap */
    span->until = fmin(span->until, now);
    span->since = isinf(usual) ? -usual : fmax(span->until - usual, 0);
    if (since && !read_time("since", since, now, &span->since, error))
        return false;
    if (since && span->since >= span->until)
        return set_error(error, "since takes a time before %s, and %.19sZ is not before %.19sZ",
                         span->open ? "now" : "until", show_time(span->since).text,
                         show_time(span->until).text);
    return true;
}

const struct minute *minute_at(const struct minutes *minutes, ptrdiff_t index)
{
    size_t number = minutes->first + (size_t)index;

    return number < minutes->total && minutes->total - number <= minutes->capacity
               ? &minutes->ring[number % minutes->capacity]
               : NULL;
}

bool minutes_gap(const struct minutes *minutes, size_t index, struct span *gap)
{
    const struct stored_facts *stored = minutes->stored;
    const struct minute *before = index ? minute_at(minutes, (ptrdiff_t)index - 1) : NULL;
    const struct minute *after = index < minutes->count ? minute_at(minutes, index) : NULL;
    double missing;

    *gap = (struct span){ before ? before->time + 60 : minutes->span.since,
                          after ? after->time : minutes->span.until };
    missing = gap->until - gap->since;
    if (!isfinite(missing) || missing < 60 || (!before && !(stored && stored->earlier)))
        return false;
    if (!after)
        return stored && (stored->later || (isfinite(minutes->seconds) && missing > UNWRITTEN));
    /* A reading that came late covers the time since the one before it. */
    return after->start || missing - after->clock_step >
                               fmax(after->seconds - 30, 30) + (after->clock_step != 0 ? 60 : 0);
}
