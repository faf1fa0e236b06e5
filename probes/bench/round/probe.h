/* A few faults that tell whether THPs can be had, for an interval in which every experiment rests.
 */
#pragma once

#include "probes/bench/session.h"

/* The share of them that got a huge page; NAN if no backing of the session is THP, or it may not be
 * had. */
double probe_huge_share(struct session *session);
