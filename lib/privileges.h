#pragma once

#include "lib/base.h"

enum {
    KEEP_BPF = 1,    /* kernels before 5.19 want it even for reading a map */
    KEEP_PTRACE = 2, /* opens the smaps of other users' processes; a child inherits it */
};

/* Gives up all other capabilities for good, for what this process starts too. One that is not held
 * is not missed. Returns a negative errno. */
int privileges_drop(unsigned keep);
