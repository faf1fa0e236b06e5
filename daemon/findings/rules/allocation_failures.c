/* The kernel could not allocate memory for itself, and had no fallback. A system call fails or a
 * packet is dropped, so that is harm however rare. */
#include "daemon/findings/blockers.h"
#include "daemon/findings/remedy.h"
#include "daemon/findings/stall_cause.h"
#include "probes/sources/sources.h"

#define LOGGED_EVERY 10  /* seconds: the kernel logs no more failures than this */
#define CLOCK_DRIFT 2e-4 /* of the log's clock, which nothing corrects */

static bool is_recent(const struct rule_input *input, const struct failed_allocation *failure,
                      double seconds)
{
    return input->facts->time - failure->time <=
           seconds + LOGGED_EVERY + CLOCK_DRIFT * input->facts->time;
}

static const char *traced_cgroup(const struct rule_input *input, const char *comm)
{
    for (size_t i = 0; i < input->recent.task_count; i++)
        if (streq(input->recent.task[i].comm, comm))
            return input->recent.task[i].cgroup;
    return NULL;
}

static void advise_larger_reserve(const struct rule_input *input, struct finding *finding)
{
    const struct facts *facts = input->facts;
    const double present = round(facts->sysctl.min_free / KIB);

    /* A reserve of several percent causes OOM kills of its own. */
    if (2 * facts->sysctl.min_free <=
        fmin(facts->memory.total / 50, facts_available_memory(facts) / 4))
        advise_number(&finding->steps, "Double the reserve for allocations that cannot wait:",
                      "/proc/sys/vm/min_free_kbytes", 2 * present, present);
}

static void describe(const struct rule_input *input, struct finding *finding,
                     const struct failed_allocation *last, double count)
{
    const struct facts *facts = input->facts;
    const struct blocker blocker =
        last->order ? find_blocker(input, last->order, ANY_NODE) : (struct blocker){ BLOCKER_NONE };

    finding_set(finding, SEVERITY_WARNING,
                "The kernel failed to allocate a block of order %u (%s) %s %s, with %s free. %s%s",
                last->order, show_bytes(exp2(last->order) * facts_page_size(facts)).text,
                last->could_not_wait ? "in code that cannot wait, while it ran" : "for", last->comm,
                show_bytes(facts->memory.free).text,
                last->order ? "Free memory was too scattered for a contiguous block of that size"
                            : "Its reserve of free memory ran out before reclaim could refill it",
                blocker.sentence);
    if (!last->could_not_wait)
        name_victim(finding, last->comm, traced_cgroup(input, last->comm));
    evidence(finding, "order", last->order);
    evidence(finding, "logged_failures", count);
    evidence(finding, "free_bytes", facts->memory.free);
    if (last->order)
        advise_on_blocker(input, finding, &blocker);
    if (last->could_not_wait)
        advise_larger_reserve(input, finding);
    advise(&finding->steps,
           "The call trace names the driver or the system call that asked. THP settings do not "
           "govern such a request, but smaller buffers or a newer driver may avoid it:",
           "dmesg | grep -A30 'page allocation failure'", NULL);
}

/* Up to the costly order, the kernel keeps trying until it has a block. */
static void judge_without_log(const struct rule_input *input, struct finding *finding)
{
    for (const struct task_delta *task = input->recent.task;
         task < END_OF(input->recent.task, input->recent.task_count); task++) {
        const double order = task->increase[TASK_ORDER];

        if (order <= COSTLY_ORDER || !*task->comm || task->increase[TASK_SUCCESSES] > 0 ||
            stall_cause(input, task) != CAUSE_OTHER || order >= facts_thp_order(input->facts))
            continue;
        finding_set(finding, SEVERITY_INFO,
                    "Compaction failed to make a block of order %.0f (%s) for %s %s. Whether the "
                    "request had a fallback is in the kernel's log, which thpmon may not read",
                    order, show_bytes(exp2(order) * facts_page_size(input->facts)).text, task->comm,
                    during(input, &input->recent).text);
        name_victim(finding, task->comm, task->cgroup);
        evidence(finding, "order", order);
        return advise(&finding->steps,
                      "Look there, or give the daemon the drop-in services.conf so that it can:",
                      "dmesg | grep 'page allocation failure'", NULL);
    }
}

void judge_allocation_failures(const struct rule_input *input, struct finding *host)
{
    const struct allocation_log *log = &input->facts->allocation_log;
    const struct source_health *health = &input->facts->health[SOURCE_allocation_log];
    double count = 0;

    if (!input->window)
        return cannot_judge(input, "needs %s of watching", show_seconds(LEAST_WINDOW).text);
    if (health->failed || health->off) {
        cannot_judge(input, "the kernel's log is not read");
        return judge_without_log(input, host);
    }
    for (size_t i = 0; i < log->count; i++)
        count += is_recent(input, &log->failure[i], sustained_sum(input).seconds);
    if (count > 0)
        describe(input, host, &log->failure[log->count - 1], count);
}
