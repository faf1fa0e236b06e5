/* The advice that depends on what a rule has seen: the service that a finding names, and the
 * window.
 */
#pragma once

#include "daemon/advice/host_steps.h"
#include "daemon/advice/service_steps.h"
#include "daemon/findings/rule.h"

/* The largest of the services read that has the finding's cgroup and process; or NULL. */
const struct service *finding_service(const struct facts *facts, const struct finding *finding);

/* Takes THPs from that service; the second only where the host's mode gives it any. */
void advise_base_pages_for(const struct rule_input *input, struct finding *finding);
void advise_opt_out(const struct rule_input *input, struct finding *finding);

/* Lets kcompactd keep more large blocks free. */
void advise_more_compaction(const struct rule_input *input, struct finding *finding);
