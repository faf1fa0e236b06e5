#include "daemon/history/journal.h"

#include "lib/log.h"

#define STALL_BURST 5
#define CHANGE_BURST 20 /* a profile changes many settings at once */

static bool take_line(struct line_limit *limit, unsigned burst, double now)
{
    if (limit->busy_until > now + 60.0 * (burst - 1))
        return false;
    limit->busy_until = fmax(limit->busy_until, now) + 60;
    return true;
}

void journal_add_stall(struct journal *journal, const struct stall *stall, bool own_round)
{
    journal->stalls.suppressed += journal->waiting.worst != NULL;
    minute_add_stall(&journal->waiting, stall, own_round);
}

void journal_flush(struct journal *journal, double now)
{
    const struct stall *stall = journal->waiting.worst;
    struct word suppressed = show_count(journal->stalls.suppressed);
    CLEANUP(text_free) struct text message = { 0 };

    if (!stall || !take_line(&journal->stalls, STALL_BURST, now))
        return;
    text_printf(&message, "%s (pid %d)%s%s stalled for %s in %s", stall->comm, stall->pid,
                *stall->cgroup ? " in " : "", stall->cgroup, show_seconds(stall->seconds).text,
                kind_names[stall->kind]);
    if (journal->waiting.worst_in_round)
        text_put(&message, ", during thpmon's own round");
    if (journal->stalls.suppressed)
        text_printf(&message, "; shorter stalls since the last such line: %s", suppressed.text);
    log_fields(LOG_NOTICE, message.data,
               LABELS("event", "stall", "time", show_time(stall->time).text, "seconds",
                      show_real(stall->seconds).text, "kind", kind_names[stall->kind], "comm",
                      stall->comm, "pid", show_count((uint64_t)stall->pid).text, "cgroup",
                      stall->cgroup, "suppressed", suppressed.text));
    journal_free(journal);
    journal->stalls.suppressed = 0;
}

void journal_change(struct journal *journal, const struct policy_change *change, double now)
{
    struct word suppressed = show_count(journal->changes.suppressed);
    CLEANUP(text_free) struct text message = { 0 };

    if (!take_line(&journal->changes, CHANGE_BURST, now)) {
        journal->changes.suppressed++;
        return;
    }
    text_printf(&message, "policy: %s changed from %s to %s", change->setting, change->from,
                change->to);
    if (journal->changes.suppressed)
        text_printf(&message, "; changes that were not logged: %s", suppressed.text);
    log_fields(LOG_NOTICE, message.data,
               LABELS("event", "policy_change", "setting", change->setting, "from", change->from,
                      "to", change->to, "suppressed", suppressed.text));
    journal->changes.suppressed = 0;
}

void journal_free(struct journal *journal)
{
    minute_free(&journal->waiting);
    journal->waiting = (struct minute){ 0 };
}
