/* The name of the process that runs a benchmark round. The BPF programs include this too. */
#pragma once

#define ROUND_PROCESS_NAME "thpmon-round"
