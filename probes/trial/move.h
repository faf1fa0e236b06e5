/* Moves the blocks of a plan between base and huge pages, one at a time, and puts them back. */
#pragma once

#include <signal.h>

#include "probes/trial/watch.h"

struct mover {
    /* Set by the owner, who zeroes the rest. */
    struct trial_plan *plan;
    struct memory_watch *watch;
    const volatile sig_atomic_t *interrupted;
    double max_pause;
    void (*progress)(const char *doing);

    double longest_pause;
    double owed;               /* seconds of rest */
    double checked, unchecked; /* when the watch was last asked, and the bytes added since */
    double spendable;          /* in putting back: the bytes to add before it is asked again */
};

enum move_end {
    MOVE_DONE,
    MOVE_LATE,   /* the deadline came first */
    MOVE_STOPPED /* by a signal or a guard */
};

/* `doing` is shown with the progress. `why` is set for MOVE_STOPPED. */
enum move_end move_all(struct mover *mover, bool to_huge, double deadline, const char *doing,
                       char why[REASON_SIZE]);

/* Whether neither a signal nor the watch stops the trial. Cheap enough for every step. */
bool move_may_go_on(struct mover *mover, char why[REASON_SIZE]);

/* Gives each block that was moved the page size that it had. No signal stops this. Returns the
 * bytes for which it failed, and then `why` has the cause. */
double move_back(struct mover *mover, char why[REASON_SIZE]);
