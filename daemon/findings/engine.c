#include "daemon/findings/engine.h"

#include "daemon/findings/remedy.h"

static const struct rule {
    const char *id;
    rule_fn *judge;
    enum {
        NEUTRAL,
        SHOWS_HARM,
        ADVISES_MORE_THP
    } role;
} rules[] = {
#define RULE(id, role) { #id, judge_##id, role },
#include "daemon/findings/rules.def"
#undef RULE
};

static void reset_fresh(const struct rule_state *state, struct tracked_finding *tracked,
                        struct subject subject)
{
    finding_free(&tracked->fresh);
    tracked->fresh =
        (struct finding){ state->id, subject, .held = state->judged && tracked->shown.severity };
}

struct finding *finding_about(const struct rule_input *input, enum subject_kind kind,
                              const char *name)
{
    struct rule_state *state = input->state;
    struct subject subject = { kind, clean_dup(name) };
    size_t i = 0;

    /* A new subject on which the rule found nothing gives its place to the next. */
    while (i < state->count && !same_subject(&state->tracked[i]->fresh.subject, &subject) &&
           (i < state->kept || state->tracked[i]->fresh.severity))
        i++;
    if (i == state->count)
        *APPEND(state->tracked, state->count) =
            check_alloc(calloc(1, sizeof(struct tracked_finding)));
    reset_fresh(state, state->tracked[i], subject);
    return &state->tracked[i]->fresh;
}

static bool explains(const struct finding *inner, const struct finding *outer)
{
    return inner != outer && outer->subject.kind == SUBJECT_CGROUP &&
           inner->severity >= outer->severity && inner->extent > outer->extent / 2 &&
           cgroup_contains(outer->subject.name, inner->subject.name);
}

void drop_enclosing_findings(const struct rule_input *input)
{
    const struct rule_state *state = input->state;

    for (size_t i = 0; i < state->count; i++) {
        struct finding *outer = &state->tracked[i]->fresh;

        for (size_t j = 0; outer->severity && j < state->count; j++) {
            if (!explains(&state->tracked[j]->fresh, outer))
                continue;
            log_rule(outer, "left to %s", state->tracked[j]->fresh.subject.name);
            outer->severity = SEVERITY_NONE;
        }
    }
}

void cannot_judge(const struct rule_input *input, const char *format, ...)
{
    char reason[REASON_SIZE];

    FORMAT_ARGUMENTS(reason, sizeof reason, format);
    free(input->state->reason);
    input->state->reason = clean_dup(reason);
}

/* Timers fire a little early or late, and that must not cost a whole reading. */
static bool has_lasted(double seconds, double needed)
{
    return seconds >= 0.95 * needed;
}

/* The remedy may have been applied by now, and must not be advised again. */
static void withdraw_advice(struct finding *finding)
{
    steps_free(finding);
    advise(finding,
           "Nothing for now: the latest reading no longer shows this. It ends if that lasts.", NULL,
           NULL);
}

/* Returns the severity to show. */
static enum severity apply_hysteresis(struct tracked_finding *tracked,
                                      const struct rule_input *input, bool at_once)
{
    enum severity shown = tracked->shown.severity, fresh = tracked->fresh.severity;
    double time = input->facts->time, lasted, needed;

    if (fresh > shown && !tracked->rising)
        tracked->rising_since = time;
    tracked->rising = fresh > shown;
    if (fresh >= shown)
        tracked->last_met = time;
    lasted = time - (tracked->rising ? tracked->rising_since : tracked->last_met);
    needed = tracked->rising ? input->settings->judge_hold : input->settings->judge_clear;
    if (fresh == shown || at_once || has_lasted(lasted, needed)) {
        if (fresh || shown)
            log_rule(&tracked->fresh, "%s %s",
                     fresh > shown   ? "raised to"
                     : !fresh        ? "ended after"
                     : fresh < shown ? "lowered to"
                                     : "still",
                     severity_names[fresh ?: shown]);
        tracked->rising = false;
        tracked->last_met = time;
        return fresh;
    }
    log_rule(&tracked->fresh, "%s at %s: the severity has been %s for %s of %s",
             tracked->rising ? "pending" : "held", severity_names[MAX(fresh, shown)],
             severity_names[fresh], show_seconds(lasted).text, show_seconds(needed).text);
    return shown;
}

static void update_shown(struct tracked_finding *tracked, enum severity severity, double wall_time)
{
    double since = tracked->shown.severity ? tracked->shown.since : wall_time;

    if (severity && !tracked->fresh.severity)
        return withdraw_advice(&tracked->shown);
    finding_free(&tracked->shown);
    tracked->shown = tracked->fresh;
    tracked->fresh = (struct finding){ 0 };
    tracked->shown.severity = severity;
    tracked->shown.since = since;
}

/* By severity and kind; then the oldest, so that equals do not swap places; then the largest. */
static int compare_tracked(const void *a, const void *b)
{
    const struct finding *left = &(*(struct tracked_finding *const *)a)->shown;
    const struct finding *right = &(*(struct tracked_finding *const *)b)->shown;

    return ((int)right->severity - (int)left->severity)
               ?: ((int)left->subject.kind - (int)right->subject.kind)
               ?: (left->since > right->since) - (left->since < right->since)
               ?: (left->extent < right->extent) - (left->extent > right->extent)
               ?: strverscmp(left->subject.name, right->subject.name);
}

static void tracked_free(struct tracked_finding *tracked)
{
    finding_free(&tracked->shown);
    finding_free(&tracked->fresh);
    free(tracked);
}

/* Applies MAX_SUBJECTS, announces the changes, and drops what is neither shown nor pending. */
static void publish(const struct engine *engine, struct rule_state *state)
{
    size_t kept = 0, subjects = 0;

    qsort(state->tracked, state->count, sizeof(struct tracked_finding *), compare_tracked);
    for (size_t i = 0; i < state->count; i++) {
        struct tracked_finding *tracked = state->tracked[i];
        const struct finding *shown = &tracked->shown;

        tracked->omitted =
            shown->severity && shown->subject.kind != SUBJECT_HOST && ++subjects > MAX_SUBJECTS;
        if (shown->severity != tracked->announced && (!tracked->omitted || tracked->announced)) {
            if (engine->on_change)
                engine->on_change(shown, tracked->announced);
            tracked->announced = shown->severity;
        }
        if (shown->severity || tracked->rising)
            state->tracked[kept++] = tracked;
        else
            tracked_free(tracked);
    }
    state->count = kept;
}

static void run_rule(const struct rule *rule, struct rule_state *state, struct rule_input input,
                     const char *silenced_by)
{
    struct finding *host;

    state->id = rule->id;
    state->kept = state->count;
    free(state->reason);
    state->reason = NULL;
    for (size_t i = 0; i < state->count; i++) {
        const struct subject *subject = &state->tracked[i]->shown.subject;

        reset_fresh(state, state->tracked[i],
                    (struct subject){ subject->kind, clean_dup(subject->name) });
    }
    input.state = state;
    host = finding_about(&input, SUBJECT_HOST, "");
    state->kept = state->count;
    if (silenced_by)
        return log_rule(host, "silent while %s holds", silenced_by);
    rule->judge(&input, host);
    if (state->reason)
        log_rule(host, "not judged: %s", state->reason);
    else if (!host->severity)
        log_rule(host, "nothing found on the host");
}

static void settle_rule(struct rule_state *state, const struct rule_input *input, double wall_time)
{
    size_t found = 0, shown = 0;
    bool at_once;

    for (size_t i = 0; i < state->count; i++) {
        found += state->tracked[i]->fresh.severity != SEVERITY_NONE;
        shown += state->tracked[i]->shown.severity != SEVERITY_NONE;
    }

    /* Trouble that moves from one short-lived subject to the next must be reported too. */
    if (!state->pending)
        state->pending_since = input->facts->time;
    state->pending = found && !shown;
    at_once = !state->judged ||
              (state->pending &&
               has_lasted(input->facts->time - state->pending_since, input->settings->judge_hold));
    state->judged |= found || !state->reason;
    for (size_t i = 0; i < state->count; i++)
        update_shown(state->tracked[i], apply_hysteresis(state->tracked[i], input, at_once),
                     wall_time);
}

static enum severity highest_severity(const struct rule_state *state)
{
    return state->count ? state->tracked[0]->shown.severity : SEVERITY_NONE;
}

void engine_judge(struct engine *engine, const struct rule_input *input, double wall_time)
{
    const char *harm = NULL;

    for (size_t i = 0; i < RULE_COUNT; i++) {
        struct rule_state *state = &engine->rule[i];

        /* What the totals since boot showed must not be held once there are rates. */
        state->judged &= engine->since_boot == !input->window;
        run_rule(&rules[i], state, *input, rules[i].role == ADVISES_MORE_THP ? harm : NULL);
        settle_rule(state, input, wall_time);
        publish(engine, state);
        if (rules[i].role == SHOWS_HARM && highest_severity(state))
            harm = rules[i].id;
    }
    engine->since_boot = !input->window;
}

static void write_headline(struct report *report, const struct rule_input *input,
                           const size_t *count)
{
    static const char *const nouns[] = { "", "note", "warning", "critical finding" };
    CLEANUP(text_free) struct text text = { 0 };

    for (enum severity severity = SEVERITY_CRITICAL; severity; severity--)
        if (count[severity])
            text_printf(&text, "%s%zu %s%s", text.length ? ", " : "", count[severity],
                        nouns[severity], count[severity] > 1 ? "s" : "");
    if (report->omitted)
        text_printf(&text, " (%zu not listed)", report->omitted);
    if (report->verdict == HEALTH_UNKNOWN)
        FORMAT(report->headline, "no rule has the evidence that it needs");
    else
        FORMAT(report->headline, "%s %s", text.length ? text.data : "no findings",
               report->since_boot    ? "in one sample, judged on averages since boot"
               : report->seconds > 0 ? during(input, &input->recent).text
                                     : "in a first reading");
}

/* Adds a rule's findings of one severity, and returns how many it has. */
static size_t list_findings(struct report *report, const struct engine *engine, size_t rule,
                            enum severity severity)
{
    size_t count = 0;

    for (size_t i = 0; i < engine->rule[rule].count; i++) {
        const struct tracked_finding *tracked = engine->rule[rule].tracked[i];

        if (tracked->shown.severity != severity)
            continue;
        count++;
        if (tracked->omitted) {
            report->omitted++;
            continue;
        }
        assert(tracked->shown.summary && tracked->shown.step_count);
        *APPEND(report->finding, report->finding_count) = tracked->shown;
    }
    return count;
}

void engine_report(const struct engine *engine, const struct rule_input *input, double wall_time,
                   struct report *report)
{
    size_t count[LENGTH(severity_names)] = { 0 };
    bool judged = false;

    report_free(report);
    for (size_t i = 0; i < RULE_COUNT; i++) {
        const struct rule_state *state = &engine->rule[i];

        report->rule[i] =
            (struct rule_outcome){ rules[i].id, state->reason, highest_severity(state) };
        judged |= !state->reason;
    }
    for (enum severity severity = SEVERITY_CRITICAL; severity; severity--)
        for (size_t i = 0; i < RULE_COUNT; i++)
            count[severity] += list_findings(report, engine, i, severity);

    /* Rules that merely do not apply must not vouch for a live host whose /proc was not read. */
    judged &= *input->settings->root || !isnan(input->facts->memory.total) ||
              !isnan(input->facts->vmstat.pgfault);
    report->verdict = count[SEVERITY_CRITICAL]         ? HEALTH_CRITICAL
                      : count[SEVERITY_WARNING]        ? HEALTH_WARNING
                      : count[SEVERITY_INFO] || judged ? HEALTH_HEALTHY
                                                       : HEALTH_UNKNOWN;
    report->since_boot = !input->window;
    report->seconds = input->recent.seconds;
    report->round_seconds = input->recent.round_seconds;
    report->time = wall_time;
    write_headline(report, input, count);
}

void engine_free(struct engine *engine)
{
    for (struct rule_state *state = engine->rule; state < engine->rule + RULE_COUNT; state++) {
        for (size_t i = 0; i < state->count; i++)
            tracked_free(state->tracked[i]);
        free(state->tracked);
        free(state->reason);
    }
}
