/* The undos as they are kept beside the history, so that a restart of the daemon loses none. */
#pragma once

#include "daemon/findings/undos.h"

/* Those of kernel settings that thpmon reads. */
cJSON *undos_to_json(const struct undos *undos, const char *boot_id);

/* Adds those of this boot. Their commands are built afresh, and never taken from the file. */
void undos_from_json(struct undos *undos, const cJSON *saved, const struct facts *facts,
                     const char *boot_id);
