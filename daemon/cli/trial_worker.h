/* Whatever happens to the thpmon that the operator started, the pages must be put back. So a trial
 * runs in a child, which takes every signal to thpmon, and thpmon's death, as a request to stop. */
#pragma once

#include <signal.h>

#include "lib/base.h"

/* Returns true in the worker, where signals then set `interrupted`. In the parent it returns false
 * once the worker has ended, with the exit status. */
bool trial_worker_start(int *status);

/* Set in the worker by a second Ctrl-C. */
extern volatile sig_atomic_t trial_gives_up;
