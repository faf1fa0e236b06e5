#pragma once

#include "daemon/http/exchange.h"

/* The handlers' data is the struct daemon. */
extern const struct route daemon_routes[];
