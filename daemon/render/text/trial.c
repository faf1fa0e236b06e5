#include "daemon/render/trial.h"

#include "daemon/render/results.h"
#include "daemon/render/steps.h"
#include "daemon/render/text/table.h"

static void fold(struct text *text, const char *first, const char *format, ...) PRINTF(3, 4);
static void fold(struct text *text, const char *first, const char *format, ...)
{
    char paragraph[3 * REASON_SIZE];

    FORMAT_ARGUMENTS(paragraph, sizeof paragraph, format);
    text_fold(text, first, paragraph);
}

void trial_plan_text(struct text *text, const struct trial *trial)
{
    const struct trial_plan *plan = &trial->plan;

    if (trial->is_control)
        return fold(text, "", "This control watches %s for up to %s, and moves nothing.",
                    trial->name, show_seconds(trial->budget).text);
    fold(text, "",
         "This moves %s of the %s of %s between base and huge pages by turns, for up to %s, and "
         "then puts each page size back.",
         show_bytes(plan->movable).text, show_bytes(plan->memory).text, trial->name,
         show_seconds(trial->budget).text);
    fold(text, "  memory  ",
         "It may grow by %s%s, since a huge page also fills the untouched holes in it%s.",
         show_bytes(plan->added).text, plan->rehearsal.frees_zeroes ? " meanwhile" : "",
         plan->rehearsal.frees_zeroes ? "" : ", and on this kernel they stay filled");
    if (plan->holes > plan->added)
        fold(text, "          ", "A restart on huge pages would add %s.",
             show_bytes(plan->holes).text);
    fold(text, "  pauses  ",
         "It pauses for about %s each time %s are moved, and so for %s in all between two turns. "
         "A single pause may take over 100 ms. One of more than %s ends the trial.",
         show_seconds(plan->rehearsal.step).text, show_bytes((double)plan->host.thp_size).text,
         show_seconds(trial->switch_seconds / 2).text, show_seconds(trial->max_pause).text);
    for (enum exclusion i = 0; i < EXCLUSION_COUNT; i++)
        if (plan->left[i] > plan->memory / 20)
            fold(text, "  stays   ", "%s %s.", show_bytes(plan->left[i]).text,
                 exclusion_names[i].words);
    if (trial->watch.is_blind)
        fold(text, "  limit   ",
             "Its cgroup cannot be seen from here, so next to no holes are filled.");
}

static void put_backings(struct text *text, const struct trial *trial, bool colour)
{
    struct table table = { "lrrrrrrr" };

    table_titles(&table, "backing|huge|turns|work/s|work/CPU-s|latency|CPUs|resident");
    for (const struct result *backing = trial->outcome.result;
         backing < trial->outcome.result + TRIAL_BACKINGS; backing++) {
        double resident = figures_get(&backing->details, "resident_bytes");

        table_text(&table, backing->backing);
        table_text(&table, show_percent(backing->huge_ratio).text);
        table_text(&table, show_count(backing->pairs).text);
        table_text(&table,
                   show_value(METRIC, figures_get(&backing->details, "work_per_second")).text);
        table_text(&table,
                   show_value(METRIC, figures_get(&backing->details, "work_per_cpu_second")).text);
        table_text(&table, show_value(METRIC, figures_get(&backing->details, "latency")).text);
        table_text(&table, show_value(RATIO, figures_get(&backing->details, "cpus_used")).text);
        table_text(&table, show_if(!isnan(resident), show_bytes(resident)).text);
    }
    table_render(text, &table, 2, colour);
    text_put(text, "\n");
}

static void put_figures(struct text *text, const struct trial *trial)
{
    const struct trial_outcome *outcome = &trial->outcome;
    const struct interval speedup = outcome->result[ON_THP].speedup;

    if (*trial->counter && !isnan(speedup.estimate)) {
        fold(text, "  speedup  ", "%s in work per CPU-second, turn against turn",
             show_speedup(speedup).text);
        fold(text, "           ", "%s in work per second%s", show_speedup(outcome->throughput).text,
             trial->turns.is_saturated ? "" : ", which its clients may limit");
    } else if (!*trial->latency && !isnan(speedup.estimate)) {
        fold(text, "  speedup  ", "%s in CPU time. " TRIAL_ASSUMPTION, show_speedup(speedup).text);
    }
    if (!isnan(outcome->latency.lower))
        fold(text, "  latency  ", "%s: its answers come %s", show_speedup(outcome->latency).text,
             speedup_in_words(outcome->latency).text);
    if (trial->is_control)
        return;
    if (!isnan(outcome->memory_change))
        fold(text, "  memory   ", "+%s after a restart on huge pages, from the holes in its heap",
             show_bytes(outcome->memory_change).text);
}

static void put_left(struct text *text, const struct trial *trial)
{
    CLEANUP(text_free) struct text traces = { 0 };

    if (isnan(trial->memory_left))
        return;
    trial_traces_text(&traces, &trial->traces);
    if (trial_left_as_found(trial))
        fold(text, "  left     ", "on the page sizes that it had%s%s", traces.length ? "; " : "",
             text_string(&traces));
    else
        fold(text, "  left     ", "not as it was: %s", traces.data);
    fold(text, "           ", "%s resident, %s of it huge; before, %s and %s",
         show_bytes(trial->memory_left).text, show_bytes(trial->huge_left).text,
         show_bytes(trial->memory_found).text, show_bytes(trial->huge_found).text);
}

void trial_verdict_text(struct text *text, const struct trial *trial, bool colour)
{
    static const enum tint tints[] = { GOOD, BAD, BOLD, WARN };
    const enum verdict verdict = trial->outcome.verdict;
    char reason[2 * REASON_SIZE];

    text_put(text, "Verdict: ");
    text_tinted(text, tints[verdict], colour, verdict_names[verdict]);
    if (verdict != INCONCLUSIVE)
        text_printf(text, "%s (%s)", trial->is_control ? "" : " on huge pages",
                    speedup_in_words(trial->outcome.result[ON_THP].speedup).text);
    text_printf(text, ", after %s\n", show_seconds(round(trial->seconds)).text);
    trial_reason(reason, sizeof reason, trial);
    if (*reason)
        text_fold(text, "  ", reason);
}

void trial_text(struct text *text, const struct trial *trial, const struct steps *lasting,
                bool colour)
{
    trial_verdict_text(text, trial, colour);
    text_put(text, "\n");
    if (trial->outcome.result[ON_THP].pairs) {
        put_backings(text, trial, colour);
        put_figures(text, trial);
    }
    if (trial->longest_pause > 0)
        fold(text, "  pause    ", "at most %s", show_seconds(trial->longest_pause).text);
    put_left(text, trial);
    if (!lasting->count)
        return;
    text_put(text, "\n");
    text_tinted(text, BOLD, colour, "To make the gain last");
    text_put(text, "\n");
    steps_text(text, lasting);
}
