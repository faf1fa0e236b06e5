/* From the engine's findings to a report that agrees with itself: the list, the verdict and the
 * headline. */
#include "daemon/findings/coverage.h"
#include "daemon/findings/engine.h"

struct tally {
    size_t count[LENGTH(severity_names)]; /* of those that decide the verdict */
    size_t over, muted;
    const struct finding *unknown; /* the worst whose evidence is lost */
    const char *pending;           /* a rule that is about to have one */
};

static void count_finding(struct tally *tally, struct rule_outcome *outcome,
                          const struct finding *finding)
{
    if (finding->muted) {
        tally->muted++;
        outcome->muted++;
        return;
    }
    outcome->severity = MAX(outcome->severity, finding->severity);
    tally->over += finding->state == FINDING_OVER;
    if (finding->state != FINDING_UNKNOWN)
        tally->count[finding->severity]++;
    else if (!tally->unknown)
        tally->unknown = finding;
}

/* The report has steps of its own, since it adapts them. */
static void add_finding(struct report *report, const struct finding *finding)
{
    struct finding *copy = APPEND(report->finding, report->finding_count);

    *copy = *finding;
    copy->steps = (struct steps){ 0 };
    steps_append(&copy->steps, &finding->steps);
}

static void list_findings(const struct engine *engine, bool muted, enum severity severity,
                          struct tally *tally, struct report *report)
{
    for (size_t rule = 0; rule < RULE_COUNT; rule++) {
        for (size_t i = 0; i < engine->rule[rule].count; i++) {
            const struct tracked_finding *tracked = engine->rule[rule].tracked[i];

            if (!tracked->shown.severity)
                tally->pending = engine->rule[rule].id;
            if (tracked->shown.severity != severity || tracked->shown.muted != muted)
                continue;
            assert(tracked->shown.summary && tracked->shown.steps.count);
            count_finding(tally, &report->rule[rule], &tracked->shown);
            if (tracked->omitted)
                report->omitted++;
            else
                add_finding(report, &tracked->shown);
        }
    }
}

/* Two numbers on the same side of the present one do not contradict each other. */
static bool contradicts(const struct step *a, const struct step *b)
{
    double present;

    if (!a->file || !b->file || !streq(a->file, b->file) || streq(a->wanted, b->wanted))
        return false;
    present = strtod(a->present, NULL);
    return (strtod(a->wanted, NULL) - present) * (strtod(b->wanted, NULL) - present) <= 0;
}

/* Where two rules want different values in one file, the finding that is listed first has it. */
static void give_way(struct finding *later, const struct finding *first)
{
    FOR_EACH_STEP (step, &later->steps) {
        FOR_EACH_STEP (other, &first->steps) {
            char action[REASON_SIZE];

            if (streq(later->id, first->id) || !contradicts(step, other))
                continue;
            FORMAT(action, "Leave %s to the remedy for %s, which comes first.", step->file,
                   first->id);
            step_free(step);
            step->action = clean_dup(action);
        }
    }
}

/* The cause of the first loss that keeps a rule from judging, or NULL. */
static const char *first_loss(const struct engine *engine, const struct tally *tally)
{
    for (const struct rule_state *state = engine->rule; state < engine->rule + RULE_COUNT; state++)
        if (state->lost || (tally->unknown && tally->unknown->severity >= SEVERITY_WARNING &&
                            streq(state->id, tally->unknown->id)))
            return state->loss;
    return NULL;
}

static void put_counts(struct text *text, const struct tally *tally)
{
    static const char *const nouns[] = { "", "note", "warning", "critical finding" };

    for (enum severity severity = SEVERITY_CRITICAL; severity; severity--)
        if (tally->count[severity])
            text_printf(text, "%s%zu %s%s", text->length ? ", " : "", tally->count[severity],
                        nouns[severity], tally->count[severity] > 1 ? "s" : "");
}

/* What was found, and when. "In the last 60 s" must be true of all of that time. */
static void put_findings(struct text *text, const struct engine *engine,
                         const struct rule_input *input, const struct tally *tally,
                         const struct report *report)
{
    double ago = input->facts->time - engine->ended.time;
    bool just_ended = input->window && engine->ended.id && ago <= input->recent.seconds;

    put_counts(text, tally);
    if (!text->length)
        text_put(text, tally->muted || tally->unknown ? "no other findings" : "no findings");
    if (report->omitted)
        text_printf(text, " (%zu not listed)", report->omitted);
    if (report->since_boot)
        text_put(text, " in one sample, judged on averages since boot");
    else if (just_ended || tally->pending || tally->over)
        text_put(text, " at present");
    else
        text_printf(text, " %s", during(input, &input->recent).text);
    if (tally->over)
        text_printf(text, "; %zu no longer seen, and about to end", tally->over);
    for (size_t i = 0; just_ended && i < report->finding_count; i++)
        just_ended = !streq(report->finding[i].id, engine->ended.id); /* on another subject */
    if (just_ended)
        text_printf(text, "; %s (%s) ended %s ago", engine->ended.id,
                    severity_names[engine->ended.severity], show_seconds(fmax(1, round(ago))).text);
    if (tally->pending)
        text_printf(text, "; %s starts if it lasts", tally->pending);
}

static void write_headline(struct report *report, const struct engine *engine,
                           const struct rule_input *input, const struct tally *tally,
                           const char *loss)
{
    CLEANUP(text_free) struct text text = { 0 };

    if (report->verdict != HEALTH_UNKNOWN)
        put_findings(&text, engine, input, tally, report);
    else if (loss)
        text_printf(&text, "evidence is lost; %s", loss);
    else if (input->is_starting)
        text_put(&text, "thpmon has just started, and has not watched for long enough");
    else
        text_put(&text, "no rule has the evidence that it needs");
    if (tally->unknown)
        text_printf(&text, "; %s (%s) may go on", tally->unknown->id,
                    severity_names[tally->unknown->severity]);
    if (tally->muted)
        text_printf(&text, "; %zu muted", tally->muted);
    put_coverage(&text, &report->coverage);
    CLEAN_COPY(report->headline, text.data);
}

static enum health decide(const struct report *report, const struct rule_input *input,
                          const struct tally *tally, const char *loss)
{
    /* Rules that merely do not apply must not vouch for a live host whose /proc was not read. */
    bool judged = report->coverage.rules_judged &&
                  (*input->settings->root || !isnan(input->facts->memory.total) ||
                   !isnan(input->facts->vmstat.pgfault));

    if (tally->count[SEVERITY_CRITICAL])
        return HEALTH_CRITICAL;
    if (tally->count[SEVERITY_WARNING])
        return HEALTH_WARNING;
    if (input->is_starting)
        return HEALTH_UNKNOWN;
    return !loss && (judged || tally->count[SEVERITY_INFO] || tally->muted) ? HEALTH_HEALTHY
                                                                            : HEALTH_UNKNOWN;
}

void engine_report(const struct engine *engine, const struct rule_input *input, double wall_time,
                   struct report *report)
{
    struct tally tally = { 0 };
    const char *loss;

    report_free(report);
    report->coverage = coverage_of(input->facts);
    for (size_t i = 0; i < RULE_COUNT; i++) {
        report->rule[i] = (struct rule_outcome){ engine->rule[i].id, engine->rule[i].reason };
        report->coverage.rules_judged += !engine->rule[i].reason;
    }
    for (int muted = 0; muted < 2; muted++)
        for (enum severity severity = SEVERITY_CRITICAL; severity; severity--)
            list_findings(engine, muted, severity, &tally, report);

    for (size_t i = 0; i < report->finding_count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++)
            give_way(&report->finding[i], &report->finding[earlier]);
        undos_attach(&engine->undos, input->facts,
                     input->settings->judge_window + input->settings->judge_interval,
                     &report->finding[i]);
    }
    undos_list_applied(&engine->undos, input->facts, report);

    loss = first_loss(engine, &tally);
    report->verdict = decide(report, input, &tally, loss);
    report->since_boot = !input->window;
    report->seconds = input->recent.seconds;
    report->round_seconds = input->recent.round_seconds;
    report->time = wall_time;
    write_headline(report, engine, input, &tally, loss);
}
