/* --findings.mute ID[:CGROUP]: the findings that an operator has accepted. */
#pragma once

#include "daemon/findings/report.h"
#include "daemon/settings/options.h"

/* Returns false, with the cause in `error`, if one could never match. */
bool check_mutes(const struct settings *settings, char error[REASON_SIZE]);

bool is_muted(const struct settings *settings, const struct finding *finding);
