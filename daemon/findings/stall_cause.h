/* Which of the kernel's compaction stalls delayed a task, and what they were for. */
#pragma once

#include "daemon/findings/rule.h"

/* Without khugepaged's, which delay nobody. */
double stalls_of_tasks(const struct rule_input *input);

/* The recent collapses that failed for khugepaged. The rest failed for MADV_COLLAPSE. */
double background_failures(const struct rule_input *input, const struct delta *delta);

enum stall_cause {
    CAUSE_FAULTS,
    CAUSE_SHARED_FAULTS,
    CAUSE_COLLAPSES,
    CAUSE_POOL,
    CAUSE_OTHER
};

/* Of one task's stalls, or with NULL of them all. */
enum stall_cause stall_cause(const struct rule_input *input, const struct task_delta *task);
