#include "daemon/findings/judge.h"

void judge_free(struct judge *judge)
{
    roundless_facts_free(&judge->roundless);
    delta_free(&judge->reader.totals);
    window_free(&judge->window);
    engine_free(&judge->engine);
    report_free(&judge->report);
}

const struct facts *judge_facts(struct judge *judge, const struct judged_host *host)
{
    return facts_without_round(&judge->roundless, host->facts, &host->rounds);
}

struct delta judge_add_reading(struct judge *judge, const struct judged_host *host, bool in_round)
{
    const struct facts *facts = judge_facts(judge, host);
    struct delta delta = delta_read(&judge->reader, facts, host->tracer, &host->rounds, in_round);

    window_add(&judge->window, facts, &delta);
    streaks_update(&judge->streaks, host->results, host->settings->slower_ratio);
    return delta;
}

struct rule_input judge_input(struct judge *judge, const struct judged_host *host)
{
    struct rule_input input =
        rule_input_new(host->settings, judge_facts(judge, host),
                       host->window > 0 ? &judge->window : NULL, host->window);

    input.results = host->results;
    input.streaks = &judge->streaks;
    input.no_benchmarks = host->no_benchmarks;
    input.no_tracing = host->no_tracing;
    input.is_starting = host->is_starting;
    return input;
}

static double report_time(const struct judged_host *host)
{
    return host->is_live ? wall_clock() : NAN;
}

void judge_conclude(struct judge *judge, const struct judged_host *host)
{
    CLEANUP(rule_input_free) struct rule_input input = judge_input(judge, host);

    engine_judge(&judge->engine, &input, host->dates_findings ? report_time(host) : NAN);
    judge_report(judge, host, &input, &judge->report);
}

void judge_report(const struct judge *judge, const struct judged_host *host,
                  const struct rule_input *input, struct report *report)
{
    engine_report(&judge->engine, input, report_time(host), report);
}
