/* The marks that tell a daemon of a trial: on each process that is moved, and on its cgroup with
 * those above. */
#pragma once

#include "probes/host/trial_mark.h"
#include "probes/trial/watch.h"

/* Zero-initialised is empty. */
struct trial_marks {
    struct held_mark {
        enum marked_kind kind;
        uint64_t id;
        int fd; /* negative while another trial holds it */
    } * mark;
    size_t count;
};

void marks_make(struct trial_marks *marks, const struct trial_plan *plan,
                const struct memory_watch *watch);

/* Takes over those that another trial has let go. */
void marks_renew(struct trial_marks *marks);
void marks_free(struct trial_marks *marks);
