#include "daemon/render/trial.h"

#include "daemon/render/results.h"
#include "daemon/render/steps.h"
#include "daemon/render/table.h"
#include "probes/measure/json.h"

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
    fold(text, "  memory  ", "may grow by %s%s, since a huge page fills its holes%s.",
         show_bytes(plan->added).text, plan->rehearsal.frees_zeroes ? " meanwhile" : "",
         plan->rehearsal.frees_zeroes ? "" : ", and on this kernel they stay filled");
    if (plan->holes > plan->added)
        fold(text, "          ", "A restart on huge pages would add %s.",
             show_bytes(plan->holes).text);
    fold(text, "  pauses  ",
         "take about %s for each %s, and %s in all for each switch. One may take over 100 ms; one "
         "of more than %s ends the trial.",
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

/* A trial that was cut short says so too, if it got a verdict. */
static void put_reason(char *reason, size_t size, const struct trial *trial)
{
    CLEANUP(text_free) struct text text = { 0 };

    if (*trial->stopped)
        text_printf(&text, "stopped early: %s", trial->stopped);
    if (*trial->outcome.reason)
        text_printf(&text, "%s%s", text.length ? "; " : "", trial->outcome.reason);
    if (*trial->outcome.reason && trial->forked_seconds > trial->seconds / 2)
        text_printf(&text, "; most of the time went to waiting for its children to end");
    if (isfinite(trial->needed_budget))
        text_printf(&text, "; about --budget %.0fs should settle it", trial->needed_budget);
    clean_copy(reason, size, text_string(&text));
}

#define ASSUMPTION                                                                                 \
    "Without --counter this compares CPU time, and assumes that the service did the same work in " \
    "every second."

static void put_sides(struct text *text, const struct trial *trial, bool colour)
{
    struct table table = { "lrrrrrr" };

    table_titles(&table, "backing|huge|turns|work/s|work/CPU-s|CPUs|resident");
    for (const struct result *side = trial->outcome.result;
         side < trial->outcome.result + SIDE_COUNT; side++) {
        double resident = figures_get(&side->details, "resident_bytes");

        table_text(&table, side->backing);
        table_text(&table, show_percent(side->huge_ratio).text);
        table_text(&table, show_count(side->pairs).text);
        table_text(&table, show_value(METRIC, figures_get(&side->details, "work_per_second")).text);
        table_text(&table,
                   show_value(METRIC, figures_get(&side->details, "work_per_cpu_second")).text);
        table_text(&table, show_value(RATIO, figures_get(&side->details, "cpus_used")).text);
        table_text(&table, show_if(!isnan(resident), show_bytes(resident)).text);
    }
    table_render(text, &table, 2, colour);
    text_put(text, "\n");
}

static void put_figures(struct text *text, const struct trial *trial)
{
    const struct trial_outcome *outcome = &trial->outcome;

    fold(text, "  speedup  ", "%s in %s", show_speedup(outcome->result[ON_THP].speedup).text,
         *trial->counter ? "work per CPU-second" : "CPU time. " ASSUMPTION);
    if (*trial->counter)
        fold(text, "           ", "%s in work per second%s", show_speedup(outcome->throughput).text,
             trial->turns.is_saturated ? "" : ", which its clients may limit");
    if (trial->is_control)
        return;
    if (isfinite(outcome->restart_upper))
        fold(text, "  bound    ",
             "Split memory can stay faster than it was, which understates the gain. Here that was "
             "%s, so a restart should gain at most %.2fx.",
             show_speedup(outcome->residue).text, outcome->restart_upper);
    else
        fold(text, "  bound    ",
             "Split memory can stay faster than it was, so a restart may gain "
             "up to half as much again. That was not measured here.");
    if (!isnan(outcome->memory_change))
        fold(text, "  memory   ", "+%s after a restart on huge pages, from the holes in its heap",
             show_bytes(outcome->memory_change).text);
}

static void add_trace(struct text *text, double bytes, const char *words)
{
    if (bytes > 0)
        text_printf(text, "%s%s %s", text->length ? "; " : "", show_bytes(bytes).text, words);
}

void trial_traces_text(struct text *text, const struct trial_traces *traces)
{
    add_trace(text, traces->still_huge, "could not be put back on base pages");
    add_trace(text, traces->still_base, "could not be put back on huge pages");
    if (text->length)
        text_printf(text, ", because %s", traces->cause);
    add_trace(text, traces->strayed, "went to another NUMA node");
    add_trace(text, traces->filled, "of holes stay filled");
    add_trace(text, traces->freed, "of pages that held only zeroes were freed");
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

static void add_left(cJSON *object, const struct trial *trial)
{
    const struct trial_traces *traces = &trial->traces;

    cJSON_AddBoolToObject(object, "as_found", trial_left_as_found(trial));
    json_real(object, "still_huge_bytes", traces->still_huge);
    json_real(object, "still_base_bytes", traces->still_base);
    json_real(object, "other_node_bytes", traces->strayed);
    json_real(object, "filled_bytes", traces->filled);
    json_real(object, "freed_bytes", traces->freed);
    json_string(object, "reason", traces->still_huge + traces->still_base > 0 ? traces->cause : "");
}

void trial_text(struct text *text, const struct trial *trial, const struct finding *lasting,
                bool colour)
{
    static const enum tint tints[] = { GOOD, BAD, BOLD, WARN };
    const enum verdict verdict = trial->outcome.verdict;
    char reason[2 * REASON_SIZE];

    text_put(text, "Verdict: ");
    text_tinted(text, tints[verdict], colour, verdict_names[verdict]);
    text_printf(text, "%s, after %s\n",
                verdict == INCONCLUSIVE || trial->is_control ? "" : " on huge pages",
                show_seconds(round(trial->seconds)).text);
    put_reason(reason, sizeof reason, trial);
    if (*reason)
        text_fold(text, "  ", reason);
    text_put(text, "\n");
    if (trial->outcome.result[ON_THP].pairs) {
        put_sides(text, trial, colour);
        put_figures(text, trial);
    }
    if (trial->longest_pause > 0)
        fold(text, "  pause    ", "at most %s", show_seconds(trial->longest_pause).text);
    put_left(text, trial);
    if (!lasting->step_count)
        return;
    text_put(text, "\n");
    text_tinted(text, BOLD, colour, "To make the gain last");
    text_put(text, "\n");
    steps_text(text, lasting);
}

cJSON *trial_json(const struct trial *trial, const struct finding *lasting, cJSON *host)
{
    const struct trial_outcome *outcome = &trial->outcome;
    struct result sides[SIDE_COUNT] = { outcome->result[ON_BASE], outcome->result[ON_THP] };
    cJSON *document, *object, *left;

    put_reason(sides[ON_THP].reason, sizeof sides->reason, trial);
    figures_set(&sides[ON_THP].details, "longest_pause_seconds", trial->longest_pause);
    figures_set(&sides[ON_THP].details, "memory_change_bytes", outcome->memory_change);
    for (size_t i = 0; i < SIDE_COUNT; i++)
        figures_set(&sides[i].details, "higher_is_better", *trial->counter != '\0');
    document = results_json(&(struct results){ sides, SIDE_COUNT }, host, NAN);
    object = json_object(document, "trial");
    json_string(object, "target", trial->name);
    json_string(object, "counter", trial->counter);
    json_string(object, "verdict", verdict_names[outcome->verdict]);
    json_string(object, "reason", sides[ON_THP].reason);
    json_string(object, "assumption", *trial->counter ? NULL : ASSUMPTION);
    json_real(object, "seconds", round(trial->seconds * 10) / 10);
    json_real(object, "needed_seconds", trial->needed_budget);
    if (!isnan(outcome->throughput.estimate))
        json_speedup(json_object(object, "work_per_second"), outcome->throughput, true);
    if (!isnan(outcome->residue.estimate))
        json_speedup(json_object(object, "after_split"), outcome->residue, false);
    json_real(object, "restart_speedup_upper", outcome->restart_upper);
    json_real(object, "moved_bytes", trial->is_control ? 0 : trial->plan.movable);
    json_real(object, "unrestored_bytes", traces_unrestored(&trial->traces));
    json_real(object, "resident_before_bytes", round(trial->memory_found));
    json_real(object, "resident_after_bytes", round(trial->memory_left));
    json_real(object, "huge_before_bytes", round(trial->huge_found));
    json_real(object, "huge_after_bytes", round(trial->huge_left));
    add_left(json_object(object, "left"), trial);
    left = json_object(object, "not_moved_bytes");
    for (enum exclusion i = 0; i < EXCLUSION_COUNT; i++)
        json_nonzero(left, exclusion_names[i].id, (uint64_t)trial->plan.left[i]);
    steps_json(document, "steps", lasting);
    return document;
}
