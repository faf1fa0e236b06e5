/* What happened in one minute, in words. */
#include "daemon/render/timeline.h"

struct word show_date(double time)
{
    struct word word = show_time(time);

    word.text[strlen("1970-01-01")] = ' ';
    word.text[strlen("1970-01-01 00:00")] = '\0';
    return word;
}

static void put_task(struct text *text, const char *comm, const char *cgroup)
{
    text_printf(text, "%s%s%s", comm, *cgroup ? " in " : "", cgroup_title(cgroup).text);
}

void timeline_put_stall(struct text *text, const struct stall *stall)
{
    text_printf(text, "%s of %s at %.8s, pid %d ", show_seconds(stall->seconds).text,
                kind_names[stall->kind], CLOCK(stall->time), stall->pid);
    put_task(text, stall->comm, stall->cgroup);
}

void timeline_put_skip(struct text *text, const struct minute *minute)
{
    const struct round_outcome *outcome = &minute->last_skipped->outcome;

    text_printf(text, "thpmon's own round at %.8s %s%s: ", CLOCK(minute->last_skipped->time),
                outcome->skip == SKIP_FAILED ? "" : "was ", round_status(outcome));
    text_clean(text, outcome->detail);
    if (minute->rounds_skipped > 1)
        text_printf(text, "; earlier rounds that did not finish either: %u",
                    minute->rounds_skipped - 1);
}

static void note_rounds(struct text *notes, const struct minute *minute)
{
    const double *flow = minute->flow;

    if (minute->round_seconds > 0 && !minute->rounds_completed && !minute->last_skipped)
        text_printf(notes, "thpmon's own round was in progress at %.8s for %s\n",
                    CLOCK(minute->round_time), show_seconds(minute->round_seconds).text);
    if (minute->last_skipped) {
        timeline_put_skip(notes, minute);
        text_put(notes, "\n");
    }
    if (minute->rounds_completed)
        text_printf(notes, "thpmon's own round ran at %.8s and completed\n",
                    CLOCK(minute->round_time));
    for (size_t i = 0; i < minute->result_count; i++) {
        const struct past_result *result = &minute->results[i];

        text_printf(notes, "%s%s/%s %.2fx on %s", i ? ", " : "it measured ", result->benchmark,
                    result->name, result->speedup.estimate, result->backing);
        if (stats_verdict(result->speedup) == INCONCLUSIVE)
            text_put(notes, " (inconclusive)");
        text_put(notes, i + 1 == minute->result_count ? "\n" : "");
    }
    if (flow[FLOW_OWN_COMPACTIONS] + flow[FLOW_OWN_THP_FAULTS] > 0)
        text_printf(
            notes,
            "the round itself caused %.0f of the compaction stalls and %.0f of the THP faults\n",
            flow[FLOW_OWN_COMPACTIONS], flow[FLOW_OWN_THP_FAULTS]);
}

static void note_findings(struct text *notes, const struct minutes *minutes, ptrdiff_t index)
{
    const struct minute *minute = minute_at(minutes, index);
    const struct minute *before = minute_at(minutes, index - 1);

    for (size_t i = 0; i < minute->finding_count; i++) {
        const struct past_finding *now = &minute->findings[i];
        const struct past_finding *then = minute_finding(before, now->id, &now->subject);

        if (!then || then->severity != now->severity || index == 0)
            text_printf(notes, "%s %s %s%s\n", severity_names[now->severity], now->id,
                        then ? "holds" : "started", subject_phrase(&now->subject).text);
    }
    /* A full minute may have left out a finding that still holds. */
    for (size_t i = 0; before && minute->finding_count < KEPT_FINDINGS && i < before->finding_count;
         i++) {
        const struct past_finding *then = &before->findings[i];

        if (!minute_finding(minute, then->id, &then->subject))
            text_printf(notes, "%s is over%s\n", then->id, subject_phrase(&then->subject).text);
    }
}

static void note_stop(struct text *notes, const struct minute *minute)
{
    if (minute->stopped > 0)
        text_printf(notes, "thpmon stopped at %.8s\n", CLOCK(minute->stopped));
}

static void note_start(struct text *notes, const struct minute *minute, const struct minute *before)
{
    const struct daemon_start *start = minute->start;
    bool booted = start->booted >= (before ? before->time : start->time - 600);

    if (booted)
        text_printf(notes, "the host booted at %s%s%s\n", show_date(start->booted).text,
                    *start->kernel ? " into Linux " : "", start->kernel);
    text_printf(notes, "thpmon %s started at %.8s", start->version, CLOCK(start->time));
    if (!booted && *start->kernel)
        text_printf(notes, " on Linux %s", start->kernel);
    if (*start->enabled)
        text_printf(notes, ", with THP enabled=%s defrag=%s", start->enabled, start->defrag);
    if (minute->earlier_starts)
        text_printf(notes, "; it started %u times in this minute", minute->earlier_starts + 1);
    if (before && before->stopped == 0 && minute->stopped == 0)
        text_put(notes, "; no orderly stop was recorded before it");
    text_put(notes, "\n");
}

void timeline_notes(struct text *notes, const struct minutes *minutes, ptrdiff_t index)
{
    const struct minute *minute = minute_at(minutes, index);
    bool restarted = minute->start && minute->stopped <= minute->start->time;

    if (minute->clock_step != 0)
        text_printf(notes, "the clock stepped %s by %s\n",
                    minute->clock_step > 0 ? "forward" : "back",
                    show_seconds(fabs(minute->clock_step)).text);
    if (restarted)
        note_stop(notes, minute);
    if (minute->start)
        note_start(notes, minute, minute_at(minutes, index - 1));
    if (minute->worst) {
        text_put(notes, "longest stall: ");
        timeline_put_stall(notes, minute->worst);
        text_put(notes, minute->worst_in_round ? ", during thpmon's own round\n" : "\n");
    }
    if (minute->top_comm) {
        text_printf(notes, "most stalled: %s in all, ", show_seconds(minute->top_seconds).text);
        put_task(notes, minute->top_comm, minute->top_cgroup);
        text_put(notes, "\n");
    }
    note_findings(notes, minutes, index);
    for (size_t i = 0; i < MIN(minute->change_count, KEPT_CHANGES); i++)
        text_printf(notes, "policy: %s changed from %s to %s\n", minute->changes[i].setting,
                    minute->changes[i].from, minute->changes[i].to);
    if (minute->change_count > KEPT_CHANGES)
        text_printf(notes, "policy: %zu more changed\n", minute->change_count - KEPT_CHANGES);
    note_rounds(notes, minute);
    if (!restarted)
        note_stop(notes, minute);
}
