#include "probes/bench/round/probe.h"

#include "probes/bench/fill.h"

#define PROBED_PAGES 4

double probe_huge_share(struct session *session)
{
    struct contender *thp = NULL;
    size_t page;

    for (size_t i = 0; i < session->contender_count; i++)
        if (session->contenders[i].backing.kind == BACKING_THP)
            thp = &session->contenders[i];
    if (!thp || *thp->reason || backing_ruled_out(session->root, &thp->backing, 0, thp->reason))
        return NAN;
    page = thp->backing.page_size;
    if (buffer_map(&thp->buffer, session->root, &thp->backing, PROBED_PAGES * page) < 0)
        return NAN;
    for (size_t i = 0; i < PROBED_PAGES && !*thp->reason && session_rest(session); i++) {
        session_before_faults(session, thp);
        buffer_touch(&thp->buffer, i * page, page);
        session_after_faults(session, thp);
    }
    return thp->buffer.touched ? buffer_huge_ratio(&thp->buffer, session->root) : NAN;
}
