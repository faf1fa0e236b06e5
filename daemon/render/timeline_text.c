/* The timeline in words, for the terminal and the page. */
#include "daemon/render/table.h"
#include "daemon/render/timeline.h"

#define QUIET_PRESSURE 0.001

const char *const timeline_titles[TIMELINE_COLUMNS] = { "UTC",        "compaction", "reclaim",
                                                        "THP faults", "fell back",  "pressure",
                                                        "in THPs" };

#define CLOCK(time) (show_time(time).text + strlen("1970-01-01T"))

static void put_task(struct text *text, const char *comm, const char *cgroup)
{
    text_printf(text, "%s%s%s", comm, *cgroup ? " in " : "", cgroup);
}

static void put_stall(struct text *text, const struct stall *stall)
{
    text_printf(text, "%s of %s at %.8s, pid %d ", show_seconds(stall->seconds).text,
                kind_names[stall->kind], CLOCK(stall->time), stall->pid);
    put_task(text, stall->comm, stall->cgroup);
}

const char *round_status(const struct round_outcome *outcome)
{
    if (outcome->skip == SKIP_KILLED || outcome->skip == SKIP_DEADLINE)
        return "killed";
    if (outcome->skip == SKIP_FAILED)
        return "failed";
    return outcome->took_memory ? "stopped" : "refused";
}

static void put_skipped_round(struct text *text, const struct minute *minute)
{
    const struct round_outcome *outcome = &minute->last_skipped->outcome;

    text_printf(text, "thpmon's own round at %.8s %s%s: ", CLOCK(minute->last_skipped->time),
                outcome->skip == SKIP_FAILED ? "" : "was ", round_status(outcome));
    text_clean(text, outcome->detail);
    if (minute->rounds_skipped > 1)
        text_printf(text, "; %u before it did not finish either", minute->rounds_skipped - 1);
}

static void note_rounds(struct text *notes, const struct minute *minute)
{
    const double *flow = minute->flow;

    if (minute->round_seconds > 0 && !minute->rounds_completed && !minute->last_skipped)
        text_printf(notes, "thpmon's own round was in progress at %.8s for %s\n",
                    CLOCK(minute->round_time), show_seconds(minute->round_seconds).text);
    if (minute->last_skipped) {
        put_skipped_round(notes, minute);
        text_put(notes, "\n");
    }
    if (minute->rounds_completed)
        text_printf(notes, "thpmon's own round ran at %.8s and completed\n",
                    CLOCK(minute->round_time));
    if (flow[FLOW_OWN_COMPACTIONS] + flow[FLOW_OWN_THP_FAULTS] > 0)
        text_printf(notes,
                    "%.0f of the compaction stalls and %.0f of the THP faults were its own\n",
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
            text_printf(notes, "%s %s %s%s%s\n", severity_names[now->severity], now->id,
                        then ? "holds" : "started", subject_prefixes[now->subject.kind],
                        now->subject.name);
    }
    /* A full minute may have left out a finding that still holds. */
    for (size_t i = 0; before && minute->finding_count < KEPT_FINDINGS && i < before->finding_count;
         i++) {
        const struct past_finding *then = &before->findings[i];

        if (!minute_finding(minute, then->id, &then->subject))
            text_printf(notes, "%s is over%s%s\n", then->id, subject_prefixes[then->subject.kind],
                        then->subject.name);
    }
}

static void take_notes(struct text *notes, const struct minutes *minutes, ptrdiff_t index)
{
    const struct minute *minute = minute_at(minutes, index);

    if (minute->worst) {
        text_put(notes, "longest stall: ");
        put_stall(notes, minute->worst);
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
}

static bool is_quiet(const struct minutes *minutes, size_t index)
{
    const struct minute *minute = minute_at(minutes, index);
    CLEANUP(text_free) struct text notes = { 0 };

    take_notes(&notes, minutes, index);
    return !notes.length && !(minute->flow[FLOW_COMPACTIONS] > 0) &&
           !(minute->flow[FLOW_RECLAIMS] > 0) &&
           !(minute->flow[FLOW_PRESSURE] > QUIET_PRESSURE * minute->seconds);
}

/* The sums are NAN if the minutes cover no time. */
static struct minute sum_minutes(const struct minutes *minutes, size_t first, size_t end)
{
    struct minute sum = { 0 };

    for (size_t i = first; i < end; i++) {
        const struct minute *minute = minute_at(minutes, i);

        sum.seconds += minute->seconds;
        sum.round_seconds += minute->round_seconds;
        sum.rounds_completed += minute->rounds_completed;
        sum.rounds_skipped += minute->rounds_skipped;
        sum.last_skipped = minute->last_skipped ?: sum.last_skipped;
        for (size_t flow = 0; flow < FLOW_COUNT; flow++)
            sum.flow[flow] += minute->flow[flow];
        if (minute->worst && (!sum.worst || minute->worst->seconds > sum.worst->seconds)) {
            sum.worst = minute->worst;
            sum.worst_in_round = minute->worst_in_round;
        }
    }
    for (size_t flow = 0; sum.seconds == 0 && flow < FLOW_COUNT; flow++)
        sum.flow[flow] = NAN;
    return sum;
}

static struct word if_known(struct word (*show)(double value), double value)
{
    return isfinite(value) ? show(value) : (struct word){ "-" };
}

bool timeline_next_row(const struct minutes *minutes, size_t *next, struct timeline_row *row)
{
    size_t first = (*next)++;
    const struct minute *last;
    struct minute sum;

    if (first >= minutes->count)
        return false;
    while (*next < minutes->count && is_quiet(minutes, first) && is_quiet(minutes, *next))
        ++*next;
    last = minute_at(minutes, *next - 1);
    sum = sum_minutes(minutes, first, *next);
    FORMAT(row->cell[0].text, "%.5s%s%.*s", CLOCK(minute_at(minutes, first)->time),
           *next - first > 1 ? "-" : "", *next - first > 1 ? 5 : 0, CLOCK(last->time));
    row->cell[1] = if_known(show_number, sum.flow[FLOW_COMPACTIONS]);
    row->cell[2] = if_known(show_number, sum.flow[FLOW_RECLAIMS]);
    row->cell[3] = if_known(show_number, sum.flow[FLOW_THP_FAULTS]);
    row->cell[4] = if_known(show_number, sum.flow[FLOW_FALLBACKS]);
    row->cell[5] = if_known(show_percent, sum.flow[FLOW_PRESSURE] / sum.seconds);
    row->cell[6] = if_known(show_bytes, last->level[LEVEL_THP]);
    row->notes.length = 0;
    take_notes(&row->notes, minutes, first);
    return true;
}

void timeline_summary(struct text *text, const struct minutes *minutes, bool traced)
{
    struct minute sum = sum_minutes(minutes, 0, minutes->count);
    const struct minute *first = minute_at(minutes, 0);
    double reach = first ? minutes->now - first->ended + first->seconds : 0;

    if (!minute_at(minutes, -1) && reach < minutes->seconds - 60)
        text_printf(text, "thpmon has watched for only %s. ", show_seconds(ceil(reach)).text);
    if (!isnan(sum.flow[FLOW_COMPACTIONS] + sum.flow[FLOW_RECLAIMS]))
        text_printf(text, "Stalls: %.0f in compaction, %.0f in reclaim. ",
                    sum.flow[FLOW_COMPACTIONS], sum.flow[FLOW_RECLAIMS]);
    if (sum.flow[FLOW_OWN_COMPACTIONS] > 0)
        text_printf(text, "thpmon's own rounds had %.0f of the former. ",
                    sum.flow[FLOW_OWN_COMPACTIONS]);
    if (sum.worst) {
        text_put(text, "The longest stall was ");
        put_stall(text, sum.worst);
        text_printf(text, "; thpmon's own round was %srunning then.",
                    sum.worst_in_round ? "" : "not ");
    } else {
        text_put(text, traced ? "No long stall was traced." : "Stall times are not traced.");
        if (sum.round_seconds == 0 && !minutes->round_running)
            text_put(text, " None of thpmon's own rounds ran.");
        else if (sum.rounds_completed)
            text_printf(text, " thpmon's own rounds took %s, and %u completed.",
                        show_seconds(sum.round_seconds).text, sum.rounds_completed);
    }
    if (sum.last_skipped) {
        text_put(text, " ");
        put_skipped_round(text, &sum);
        text_put(text, ".");
    }
    if (minutes->round_running)
        text_put(text, " A round is running now.");
}

static void put_cells(struct text *text, const struct word cell[TIMELINE_COLUMNS])
{
    static const int widths[TIMELINE_COLUMNS] = { -12, 10, 9, 11, 10, 9, 10 };

    for (size_t i = 0; i < TIMELINE_COLUMNS; i++)
        text_printf(text, "%s %*s", i ? "" : " ", widths[i], cell[i].text);
    text_put(text, "\n");
}

void timeline_text(struct text *text, const struct minutes *minutes, bool traced)
{
    CLEANUP(text_free) struct text summary = { 0 };
    struct timeline_row row = { 0 };

    text_printf(text, "\nThe last %s\n", show_seconds(minutes->seconds).text);
    timeline_summary(&summary, minutes, traced);
    text_fold(text, "  ", summary.data);
    text_put(text, "\n");
    for (size_t i = 0; i < TIMELINE_COLUMNS; i++)
        FORMAT(row.cell[i].text, "%s", timeline_titles[i]);
    put_cells(text, row.cell);
    for (size_t next = 0; timeline_next_row(minutes, &next, &row);) {
        put_cells(text, row.cell);
        for (char *rest = row.notes.data, *note; row.notes.length && (note = next_line(&rest));)
            text_fold(text, "    - ", note);
    }
    text_free(&row.notes);
}
