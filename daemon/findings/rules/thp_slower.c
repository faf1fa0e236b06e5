/* THPs keep losing to base pages in an experiment that they should win. */
#include "daemon/findings/remedy.h"

#define ROUNDS_RUNNING 3

/* stride, cow and a copy from untouched memory can lose by design. */
bool thp_should_win(const struct result *result)
{
    return result->status == STATUS_OK && streq(result->backing, "thp") &&
           isfinite(result->speedup.lower + result->speedup.upper) &&
           (streq(result->benchmark, "stream") || streq(result->benchmark, "chase") ||
            streq(result->benchmark, "fault"));
}

static size_t streak_of(const struct streaks *streaks, const struct result *result)
{
    size_t i = 0;

    while (i < streaks->count && !(streq(streaks->streak[i].benchmark, result->benchmark) &&
                                   streq(streaks->streak[i].name, result->name)))
        i++;
    return i;
}

void streaks_update(struct streaks *streaks, const struct results *results, double slower_ratio)
{
    for (size_t i = 0; results && i < results->count; i++) {
        const struct result *result = &results->result[i];
        size_t at = streak_of(streaks, result);
        struct streak *streak;

        if (!thp_should_win(result) || at == MAX_STREAKS)
            continue;
        streak = &streaks->streak[at];
        if (at < streaks->count && streak->time == result->time)
            continue;
        streaks->count = MAX(streaks->count, at + 1);
        FORMAT(streak->benchmark, "%s", result->benchmark);
        FORMAT(streak->name, "%s", result->name);
        streak->time = result->time;
        streak->rounds++;
        streak->losses = result->speedup.upper < slower_ratio ? streak->losses + 1 : 0;
    }
}

void judge_thp_slower(const struct rule_input *input, struct finding *finding)
{
    const struct result *worst = NULL;
    bool measured = false, undecided = false;
    unsigned losses = 0;
    char command[64];

    for (size_t i = 0; input->results && i < input->results->count; i++) {
        const struct result *result = &input->results->result[i];
        size_t at = streak_of(input->streaks, result);
        const struct streak *streak;

        if (!thp_should_win(result) || at == input->streaks->count)
            continue;
        streak = &input->streaks->streak[at];
        measured = true;
        undecided |= streak->losses == streak->rounds;
        if (streak->losses >= ROUNDS_RUNNING &&
            (!worst || result->speedup.estimate < worst->speedup.estimate)) {
            worst = result;
            losses = streak->losses;
        }
    }
    if (!measured)
        return cannot_judge(input, "no benchmark results");
    if (!worst && undecided)
        return cannot_judge(input, "needs %d rounds of benchmarks", ROUNDS_RUNNING);
    if (!worst)
        return;
    finding_set(finding, SEVERITY_INFO,
                "%s %s ran at %.2fx on THPs, and has lost %u rounds running", worst->benchmark,
                worst->name, worst->speedup.estimate, losses);
    evidence(finding, "speedup", worst->speedup.estimate);
    evidence(finding, "speedup_upper", worst->speedup.upper);
    evidence(finding, "rounds", losses);
    FORMAT(command, "thpmon bench %s", worst->benchmark);
    advise(&finding->steps, "Measure again, at greater length:", command, NULL);
    advise(&finding->steps,
           "See whether a real program loses too. Short-lived ones are the likeliest:",
           "thpmon compare --backing current,base -- COMMAND", NULL);
    advise_opt_out(input, finding);
    if (streq(worst->benchmark, "fault"))
        advise_no_waiting(input->facts, &finding->steps);
}
