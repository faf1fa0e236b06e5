/* The server of `compare --server`, within one run. */
#pragma once

#include "probes/compare/keeper.h"

/* Starts it on the run's backing, and waits until it is ready. Otherwise it fails the run. */
void server_start(struct keeper *keeper);

/* After the client: fails the run if the server has ended, and samples its memory. */
void server_check(struct keeper *keeper);
