/* --findings.mute ID[:TARGET]: the findings that an operator has accepted. */
#pragma once

#include "daemon/findings/report.h"
#include "daemon/settings/options.h"

/* Returns false, with the cause in `error`, if one could never match. */
bool check_mutes(const struct settings *settings, char error[REASON_SIZE]);

/* Sets finding->muted. */
void apply_mutes(const struct settings *settings, const struct service_scan *services,
                 struct finding *finding);
