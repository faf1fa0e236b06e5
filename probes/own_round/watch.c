#include "probes/own_round/watch.h"

#include "probes/process/round.h"

/* An exiting round shows neither its memory nor its command line, and keeps its last figures. */
static void update_usage(struct watched_round *round, struct root *root)
{
    struct process_memory memory = process_read_memory(root, round->process.pid);

    if (isnan(memory.anon))
        return;
    round_usage_read(root, round->process.pid, &round->usage);
    round->usage.anon = memory.anon;
    round->usage.thp_anon = fmin(round->usage.thp_anon, memory.anon);
    round->usage.hugetlb = or_zero(memory.hugetlb);
}

static void forget_ended(struct round_watch *watch, const struct process_list *found)
{
    size_t kept = 0;

    for (size_t i = 0; i < watch->count; i++) {
        if (process_list_has(found, &watch->running[i].process))
            watch->running[kept++] = watch->running[i];
        else
            round_usage_add(&watch->ended, &watch->running[i].usage, 1);
    }
    watch->count = kept;
}

struct round_usage round_watch_read(struct round_watch *watch, struct root *root)
{
    CLEANUP(process_list_free) struct process_list found = { 0 };
    struct round_usage sum;

    if (root_is_live(root))
        rounds_find(root, false, &found);
    forget_ended(watch, &found);
    sum = watch->ended;
    for (size_t next = 0; next < found.count; next++) {
        const struct process *process = &found.process[next];
        size_t i = 0;

        while (i < watch->count && watch->running[i].process.pid != process->pid)
            i++;
        if (i == watch->count)
            *APPEND(watch->running, watch->count) = (struct watched_round){ *process };
        update_usage(&watch->running[i], root);
        round_usage_add(&sum, &watch->running[i].usage, 1);
        sum.anon += watch->running[i].usage.anon;
        sum.thp_anon += watch->running[i].usage.thp_anon;
        sum.hugetlb += watch->running[i].usage.hugetlb;
    }
    return sum;
}

void round_watch_free(struct round_watch *watch)
{
    free(watch->running);
}
