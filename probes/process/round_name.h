/* The names by which a benchmark round is known: see round.h. The BPF programs include this too. */
#pragma once

#define ROUND_PROCESS_NAME "thpmon-round"
#define DAEMON_PROCESS_NAME "thpmon"
#define DAEMON_SLICE "system.slice"
#define DAEMON_UNIT "thpmon.service"
