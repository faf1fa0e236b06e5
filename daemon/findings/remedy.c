#include "daemon/findings/remedy.h"

#include "daemon/findings/service_steps.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

static char *copy(const char *string)
{
    return string ? clean_dup(string) : NULL;
}

void advise(struct finding *finding, const char *action, const char *command, const char *undo)
{
    if (finding->step_count < MAX_STEPS)
        finding->step[finding->step_count++] =
            (struct step){ copy(action), copy(command), copy(undo) };
}

static bool consists_of(const char *string, const char *allowed)
{
    return *string && !string[strspn(string, allowed)];
}

bool advise_word(struct finding *finding, const char *action, const char *file, const char *wanted,
                 const char *present)
{
    /* Both can come from a capture, which anyone may have written. */
    static const char plain[] = LETTERS "0123456789+_";
    char command[REASON_SIZE], undo[REASON_SIZE];

    if (!consists_of(wanted, plain) || !consists_of(present, plain) || streq(wanted, present))
        return false;
    FORMAT(command, "echo %s > %s", wanted, file);
    FORMAT(undo, "echo %s > %s", present, file);
    if (finding->step_count < MAX_STEPS)
        finding->step[finding->step_count++] =
            (struct step){ copy(action), copy(command), copy(undo),
                           copy(file),   copy(wanted),  copy(present) };
    return true;
}

bool advise_number(struct finding *finding, const char *action, const char *file, double wanted,
                   double present)
{
    return isfinite(wanted + present) &&
           advise_word(finding, action, file, show_real(wanted).text, show_real(present).text);
}

bool advise_khugepaged(const struct rule_input *input, struct finding *finding, const char *action,
                       const char *name, double wanted, double present)
{
    char file[128];

    FORMAT(file, "/%s/khugepaged/%s", input->facts->thp.directory, name);
    return advise_number(finding, action, file, wanted, present);
}

bool advise_defrag(const struct rule_input *input, struct finding *finding, const char *action,
                   const char *wanted)
{
    char file[128];

    FORMAT(file, "/%s/defrag", input->facts->thp.directory);
    return advise_word(finding, action, file, wanted, input->facts->thp.defrag);
}

bool advise_pool_size(struct finding *finding, const char *action, const struct hugetlb_pool *pool,
                      double pages)
{
    char file[160];

    FORMAT(file, "%s/nr_hugepages",
           size_directory("/" HUGETLB_DIRECTORY, (uint64_t)pool->page_size).path);
    return advise_number(finding, action, file, pages, pool_persistent_pages(pool));
}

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

    advise_base_pages(finding, service ? service->runtime : runtime_by_name(finding->process ?: ""),
                      NULL);
}

void advise_opt_out(const struct rule_input *input, struct finding *finding)
{
    if (!streq(facts_mode_in_use(input->facts).mode, "never"))
        advise_base_pages_for(input, finding);
}

bool advise_no_waiting(const struct rule_input *input, struct finding *finding)
{
    return !streq(input->facts->thp.defrag, "never") &&
           advise_defrag(input, finding,
                         "Let faults take base pages when no huge page is free, not wait:",
                         input->facts->thp.can_defer ? "defer" : "never");
}

void advise_less_thp(const struct rule_input *input, struct finding *finding)
{
    struct thp_mode effective = facts_mode_in_use(input->facts);

    if (streq(effective.mode, "always"))
        advise_word(finding,
                    "Give THPs only to programs that ask for them, then restart the service:",
                    effective.file, "madvise", effective.mode);
    else if (streq(effective.mode, "madvise"))
        advise_word(finding,
                    "As a last resort switch THP off, then restart the service:", effective.file,
                    "never", effective.mode);
}

void advise_more_compaction(const struct rule_input *input, struct finding *finding)
{
    double present = input->facts->sysctl.compaction_proactiveness;
    double busy = input->recent.increase[KCOMPACTD_SECONDS] / input->recent.seconds;

    /* That would trade this finding for background_churn. */
    if (present < 60 && !(busy >= input->settings->churn_share / 2))
        advise_number(finding, "Have kcompactd keep more large blocks free, at some cost in CPU:",
                      "/proc/sys/vm/compaction_proactiveness", present + 20, present);
}

struct node_list nodes_to_interleave(const struct facts *facts)
{
    CLEANUP(text_free) struct text ids = { 0 };
    struct node_list list = { "all" };

    for (size_t i = 0; i < facts->nodes.count; i++) {
        const struct numa_node *node = &facts->nodes.node[i];

        if (node->total > 0 && !node->lacks_cpus)
            text_printf(&ids, "%s%s", ids.length ? "," : "", show_count(node->id).text);
    }
    if (ids.length && ids.length < sizeof list.text)
        FORMAT(list.text, "%s", ids.data);
    return list;
}
