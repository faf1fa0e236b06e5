/* Moves one block between base and huge pages, and puts it back. */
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
    double rest_owed; /* seconds */
    double filled;    /* the bytes of holes that our collapses keep filled */
    double strayed;   /* the bytes that one of them took to another node */
    double checked;   /* when the watch was last asked */
    double unchecked; /* the bytes added since */
};

enum step_result {
    STEP_DONE, /* or there is nothing to do, as for a block that the service has freed */
    STEP_SHARED,
    STEP_REMAPPED,
    STEP_LOCKED,
    STEP_OPTED_OUT,
    STEP_PROTECTED,
    STEP_PINNED,
    STEP_NO_CHARGE,
    STEP_NO_HUGE_PAGE,
    STEP_NO_ROOM,
    STEP_STRAYED
};
const char *step_explain(enum step_result result);

/* Leaves a block alone if it could not be put back as it is now. */
enum step_result block_move(struct mover *mover, struct trial_block *block, bool to_huge);

/* STEP_DONE means that the block was read afterwards, and had the page size that it is owed. */
enum step_result block_put_back(struct mover *mover, struct trial_block *block);
