#pragma once

#include "probes/base.h"

/* Gives up every capability for good, for what this process starts too. CAP_BPF can stay, since
 * kernels before 5.19 want it even for reading a map. Returns a negative errno. */
int privileges_drop(bool keep_bpf);
