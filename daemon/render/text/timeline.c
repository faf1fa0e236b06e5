/* The timeline in words, for the terminal and the page. */
#include "daemon/render/timeline.h"
#include "daemon/render/text/table.h"

#define LISTED_AT_A_GLANCE 3600 /* seconds; in a longer span, the peaks are named */
#define QUIET_PRESSURE 0.001
#define QUIET_FALLBACKS 100 /* in a minute */

const char *const timeline_titles[TIMELINE_COLUMNS] = { "UTC",        "compaction", "reclaim",
                                                        "THP faults", "fell back",  "pressure",
                                                        "in THPs" };

static bool is_quiet(const struct minutes *minutes, size_t index)
{
    const struct minute *minute = minute_at(minutes, index);
    CLEANUP(text_free) struct text notes = { 0 };

    if (minute->worst || minute->flow[FLOW_COMPACTIONS] > 0 || minute->flow[FLOW_RECLAIMS] > 0 ||
        minute->flow[FLOW_FALLBACKS] >= QUIET_FALLBACKS ||
        minute->flow[FLOW_PRESSURE] > QUIET_PRESSURE * minute->seconds)
        return false;
    timeline_notes(&notes, minutes, index);
    return !notes.length;
}

/* Whether the time of day alone would leave a doubt. */
static bool needs_dates(const struct minutes *minutes)
{
    return !minutes->span.open || minutes->seconds > DAY;
}

static bool on_same_day(double a, double b)
{
    return floor(a / DAY) == floor(b / DAY);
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

static void start_row(const struct minutes *minutes, struct timeline_row *row, double first,
                      double last)
{
    bool is_range = last - first >= 60 && last - first < DAY;

    *row->date.text = '\0';
    if (needs_dates(minutes) && (!*row->cell[0].text || !on_same_day(row->time, first)))
        FORMAT(row->date.text, "%.10s", show_time(first).text);
    row->time = first;
    row->notes.length = 0;
    FORMAT(row->cell[0].text, "%.5s%s%.*s", CLOCK(first), last - first >= 60 ? "-" : "",
           is_range ? 5 : 0, CLOCK(last));
}

static void make_gap_row(const struct minutes *minutes, struct span gap, struct timeline_row *row)
{
    start_row(minutes, row, gap.since, gap.until - 60);
    for (size_t i = 1; i < TIMELINE_COLUMNS; i++)
        row->cell[i] = (struct word){ "-" };
    text_printf(&row->notes, "gap: nothing was recorded for %s, until %s\n",
                show_seconds(gap.until - gap.since).text, show_date(gap.until).text);
}

/* Whether a minute shares the row of the quiet one before it. */
static bool continues_row(const struct minutes *minutes, size_t index)
{
    struct span gap;

    return index < minutes->count && !minutes_gap(minutes, index, &gap) &&
           (!needs_dates(minutes) ||
            on_same_day(minute_at(minutes, index - 1)->time, minute_at(minutes, index)->time)) &&
           is_quiet(minutes, index);
}

/* *next is even before the gap that may precede a minute, and odd before the minute. */
bool timeline_next_row(const struct minutes *minutes, size_t *next, struct timeline_row *row)
{
    size_t first = *next / 2, end = first + 1;
    const struct minute *last;
    struct minute sum;
    struct span gap;

    row->is_gap = *next % 2 == 0 && minutes_gap(minutes, first, &gap);
    if (row->is_gap) {
        make_gap_row(minutes, gap, row);
        ++*next;
        return true;
    }
    if (first >= minutes->count)
        return false;
    for (bool quiet = is_quiet(minutes, first); quiet && continues_row(minutes, end);)
        end++;
    *next = 2 * end;
    last = minute_at(minutes, end - 1);
    sum = sum_minutes(minutes, first, end);
    start_row(minutes, row, minute_at(minutes, first)->time, last->time);
    row->cell[1] = if_known(show_number, sum.flow[FLOW_COMPACTIONS]);
    row->cell[2] = if_known(show_number, sum.flow[FLOW_RECLAIMS]);
    row->cell[3] = if_known(show_number, sum.flow[FLOW_THP_FAULTS]);
    row->cell[4] = if_known(show_number, sum.flow[FLOW_FALLBACKS]);
    row->cell[5] = if_known(show_percent, sum.flow[FLOW_PRESSURE] / sum.seconds);
    row->cell[6] = if_known(show_bytes, last->level[LEVEL_THP]);
    timeline_notes(&row->notes, minutes, first);
    return true;
}

/* How much of the span the minutes leave out, and why. */
static void put_coverage(struct text *text, const struct minutes *minutes)
{
    const struct stored_facts *stored = minutes->stored;
    const struct minute *first = minutes->count ? minute_at(minutes, 0) : NULL;
    double reach = first ? minutes->now - first->ended + first->seconds : 0, missing = 0;
    size_t gaps = 0;
    struct span gap;

    if (minutes->trouble)
        text_printf(text, "The stored history could not be read: %s. ", minutes->trouble);
    if (first && !stored && !minute_at(minutes, -1) && reach < minutes->seconds - 60)
        text_printf(text, "thpmon has watched for only %s. ", show_seconds(ceil(reach)).text);
    if (first && stored && !stored->earlier && first->time > minutes->span.since)
        text_printf(text, "The record starts at %s. ", show_date(first->time).text);
    for (size_t i = 0; first && i <= minutes->count; i++) {
        if (minutes_gap(minutes, i, &gap)) {
            gaps++;
            missing += gap.until - gap.since;
        }
    }
    if (gaps)
        text_printf(text, "The record has %zu gap%s, of %s in all. ", gaps, gaps > 1 ? "s" : "",
                    show_seconds(missing).text);
    if (stored && stored->damaged_lines)
        text_printf(text, "Damaged lines that were skipped: %zu. ", stored->damaged_lines);
    for (size_t i = 0; stored && i < stored->earlier_names.count; i++)
        text_printf(text, "%s%s%s", i ? ", " : "Earlier files name the host ",
                    stored->earlier_names.item[i],
                    i + 1 < stored->earlier_names.count ? "" : ", and are taken for its past. ");
    for (const char *at = stored ? text_string(&stored->left_out) : ""; *at;
         at = strchr(at, '\n') + 1)
        text_printf(text, "Left out: %.*s. ", (int)strcspn(at, "\n"), at);
}

static void put_peak(struct text *text, const struct minutes *minutes, enum flow flow, double least,
                     const char *what)
{
    const struct minute *peak = NULL;

    for (size_t i = 0; i < minutes->count; i++)
        if (minute_at(minutes, i)->flow[flow] >= least &&
            (!peak || minute_at(minutes, i)->flow[flow] > peak->flow[flow]))
            peak = minute_at(minutes, i);
    if (peak && minutes->seconds > LISTED_AT_A_GLANCE)
        text_printf(text, "The minute with most %s was %s, with %s. ", what,
                    show_date(peak->time).text, show_grouped(peak->flow[flow]).text);
}

void timeline_summary(struct text *text, const struct minutes *minutes, bool traced)
{
    struct minute sum = sum_minutes(minutes, 0, minutes->count);

    put_coverage(text, minutes);
    if (!minutes->count && (minutes->stored || !minutes->span.open))
        return text_put(text, "Nothing was recorded in this time.");
    if (!isnan(sum.flow[FLOW_COMPACTIONS] + sum.flow[FLOW_RECLAIMS]))
        text_printf(text, "Stalls: %s in compaction, %s in reclaim. ",
                    show_grouped(sum.flow[FLOW_COMPACTIONS]).text,
                    show_grouped(sum.flow[FLOW_RECLAIMS]).text);
    if (sum.flow[FLOW_OWN_COMPACTIONS] > 0)
        text_printf(text, "thpmon's own rounds had %.0f of the former. ",
                    sum.flow[FLOW_OWN_COMPACTIONS]);
    put_peak(text, minutes, FLOW_COMPACTIONS, 1, "compaction stalls");
    put_peak(text, minutes, FLOW_RECLAIMS, 1, "reclaim stalls");
    put_peak(text, minutes, FLOW_FALLBACKS, QUIET_FALLBACKS, "THP faults that fell back");
    if (sum.worst) {
        text_put(text, "The longest stall was ");
        timeline_put_stall(text, sum.worst);
        if (needs_dates(minutes))
            text_printf(text, ", on %.10s", show_time(sum.worst->time).text);
        text_printf(text, "; thpmon's own round was %srunning then.",
                    sum.worst_in_round ? "" : "not ");
    } else {
        text_put(text, traced ? "No long stall was traced."
                       : minutes->stored
                           ? "No long stall was recorded. Only a daemon that traces records them."
                           : "Stall times are not traced.");
        if (sum.round_seconds == 0 && !minutes->round_running)
            text_put(text, " None of thpmon's own rounds ran.");
        else if (sum.rounds_completed)
            text_printf(text, " thpmon's own rounds took %s, and %u completed.",
                        show_seconds(sum.round_seconds).text, sum.rounds_completed);
    }
    if (sum.last_skipped) {
        text_put(text, " ");
        timeline_put_skip(text, &sum);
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

void timeline_title(struct text *text, const struct minutes *minutes)
{
    const struct span *span = &minutes->span;

    if (isinf(span->since) && span->open)
        text_put(text, "All that is stored");
    else if (isinf(span->since))
        text_printf(text, "Until %s UTC", show_date(span->until).text);
    else if (span->open)
        text_printf(text, "The last %s", show_seconds(minutes->seconds).text);
    else
        text_printf(text, "From %s to %s UTC", show_date(span->since).text,
                    show_date(span->until).text);
}

static void put_rows(struct text *text, const struct minutes *minutes)
{
    struct timeline_row row = { 0 };
    struct word titles[TIMELINE_COLUMNS];

    for (size_t i = 0; i < TIMELINE_COLUMNS; i++)
        FORMAT(titles[i].text, "%s", timeline_titles[i]);
    text_put(text, "\n");
    put_cells(text, titles);
    for (size_t next = 0; timeline_next_row(minutes, &next, &row);) {
        if (*row.date.text)
            text_printf(text, "%s\n", row.date.text);
        put_cells(text, row.cell);
        for (char *rest = row.notes.data, *note; row.notes.length && (note = next_line(&rest));)
            text_fold(text, "    - ", note);
    }
    text_free(&row.notes);
}

void timeline_text(struct text *text, const struct minutes *minutes, bool traced)
{
    CLEANUP(text_free) struct text summary = { 0 };

    text_put(text, text->length ? "\n" : "");
    timeline_title(text, minutes);
    text_put(text, "\n");
    timeline_summary(&summary, minutes, traced);
    text_fold(text, "  ", summary.data);
    if (!minutes->count)
        return;
    if (minutes->stored)
        timeline_highlights(text, minutes);
    put_rows(text, minutes);
}
