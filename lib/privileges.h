#pragma once

#include "lib/base.h"

enum {
    KEEP_BPF = 1,      /* kernels before 5.19 want it even for reading a map */
    KEEP_PTRACE = 2,   /* opens the smaps of other users' processes */
    KEEP_READ = 4,     /* opens their pagemap and mem, which only the owner may read */
    KEEP_LOG = 8,      /* reads the kernel's log */
    KEEP_PERFMON = 16, /* on recent kernels it opens their smaps, and nothing else of theirs */
};

/* Whether this process has the capability in effect. */
bool has_capability(int capability);

/* Gives up all other capabilities for good, for what this process starts too. Keeping one that is
 * not held is no error. Returns a negative errno. */
int privileges_drop(unsigned keep);
