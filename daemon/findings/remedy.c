#include "daemon/findings/remedy.h"

const struct service *finding_service(const struct facts *facts, const struct finding *finding)
{
    const struct service *found = NULL;

    for (size_t i = facts->services.count; i--;) {
        const struct service *service = &facts->services.service[i];
        bool is_named = streq(service->comm, finding->process ?: "");

        if (finding->cgroup ? cgroup_contains(finding->cgroup, service->cgroup) &&
                                  (is_named || !finding->process)
                            : is_named)
            found = service;
    }
    return found;
}

void advise_base_pages_for(const struct rule_input *input, struct finding *finding)
{
    const struct service *service = finding_service(input->facts, finding);
    const struct runtime_match runtime =
        service ? service->runtime
                : (struct runtime_match){ runtime_by_name(finding->process ?: "") };
    const struct startup_change startup = startup_to_opt_out(&runtime, finding->cgroup);
    const struct startup_target target = { service ? service->cgroup : finding->cgroup,
                                           finding->process, service ? &service->switches : NULL,
                                           service
                                               ? service_setup_of(&input->facts->services, service)
                                               : NULL };

    if (startup_is_empty(&startup))
        advise_in_words(&finding->steps, NO_OPT_OUT_FROM_OUTSIDE);
    else
        advise_startup(&finding->steps, &target, &startup, "Take THPs from this program alone");
}

void advise_opt_out(const struct rule_input *input, struct finding *finding)
{
    if (!streq(facts_mode_in_use(input->facts).mode, "never"))
        advise_base_pages_for(input, finding);
}

void advise_more_compaction(const struct rule_input *input, struct finding *finding)
{
    double present = input->facts->sysctl.compaction_proactiveness;
    double busy = input->recent.increase[KCOMPACTD_SECONDS] / input->recent.seconds;

    /* That would trade this finding for background_churn. */
    if (present < 60 && !(busy >= input->settings->churn_share / 2))
        advise_number(&finding->steps,
                      "Have kcompactd keep more large blocks free, at some cost in CPU:",
                      "/proc/sys/vm/compaction_proactiveness", present + 20, present);
}
