#include "daemon/findings/engine.h"

#include "daemon/findings/coverage.h"
#include "daemon/findings/mute.h"
#include "daemon/findings/remedy.h"
#include "probes/sources/sources.h"

static const struct rule {
    const char *id;
    rule_fn *judge;
    enum {
        NEUTRAL,
        SHOWS_HARM,
        ADVISES_MORE_THP
    } role;
    uint32_t sources;
    const char *past;
} rules[] = {
#define FROM(source) (1U << SOURCE_##source)
#define RULE(id, ...) { #id, judge_##id, __VA_ARGS__ },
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

struct finding *finding_in_progress(const struct rule_input *input, const char *cgroup)
{
    const struct rule_state *state = input->state;
    const struct subject subject = { SUBJECT_CGROUP, (char *)cgroup };

    for (size_t i = 0; i < state->count; i++)
        if (state->tracked[i]->fresh.severity &&
            same_subject(&state->tracked[i]->fresh.subject, &subject))
            return &state->tracked[i]->fresh;
    return finding_about(input, SUBJECT_CGROUP, cgroup);
}

size_t count_findings(const struct rule_input *input)
{
    size_t count = 0;

    for (size_t i = 0; i < input->state->count; i++)
        count += input->state->tracked[i]->fresh.severity != SEVERITY_NONE;
    return count;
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

/* For a finding that is still shown, and that the latest reading does not have. Its figures stay.
 * The remedy may have been applied by now, and must not be advised again. */
static void put_in_past(struct finding *finding, const char *past, const char *loss)
{
    struct text summary = { 0 };

    text_put(&summary, past);
    if (finding->process)
        text_printf(&summary, " (%s)", finding->process);
    if (loss)
        text_printf(&summary, " until the evidence was lost: %s", loss);
    else
        text_put(&summary, " earlier, but no longer in the latest reading");
    free(finding->summary);
    finding->summary = summary.data;
    finding->state = loss ? FINDING_UNKNOWN : FINDING_OVER;
    steps_free(&finding->steps);
    advise(&finding->steps,
           loss ? "Nothing can be advised without the evidence, and it cannot end without it."
                : "Nothing for now. It ends unless it comes back.",
           NULL, NULL);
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
    struct finding *shown = &tracked->shown;
    double since = shown->severity ? shown->since : wall_time;
    double severity_since = severity == shown->severity ? shown->severity_since : wall_time;
    bool was_muted = shown->muted;

    if (tracked->fresh.severity < severity)
        finding_append(&tracked->fresh,
                       "It was worse earlier, and keeps that severity until this has lasted");
    finding_free(shown);
    *shown = tracked->fresh;
    tracked->fresh = (struct finding){ 0 };
    shown->severity = severity;
    shown->since = since;
    shown->severity_since = severity_since;
    shown->last_seen = wall_time;
    shown->muted = was_muted;
}

static void settle_finding(const struct rule *rule, struct tracked_finding *tracked,
                           const struct rule_input *input, bool at_once, double wall_time)
{
    const char *loss = input->state->loss;
    enum severity severity = tracked->shown.severity;

    if (loss && severity && !tracked->fresh.severity) {
        tracked->rising = false;
        tracked->last_met = input->facts->time;
    } else {
        severity = apply_hysteresis(tracked, input, at_once);
    }
    if (severity && !tracked->fresh.severity)
        put_in_past(&tracked->shown, rule->past, loss);
    else
        update_shown(tracked, severity, wall_time);
    if (severity)
        apply_mutes(input->settings, &input->facts->services, &tracked->shown);
}

/* The muted last. By severity and kind; then the oldest, so that equals do not swap places; then
 * the largest. */
static int compare_tracked(const void *a, const void *b)
{
    const struct finding *left = &(*(struct tracked_finding *const *)a)->shown;
    const struct finding *right = &(*(struct tracked_finding *const *)b)->shown;

    return (left->muted - right->muted)
               ?: ((int)right->severity - (int)left->severity)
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

static void note_end(struct engine *engine, const struct tracked_finding *tracked,
                     const struct rule_input *input)
{
    double time = input->facts->time;

    if (tracked->announced < engine->ended.severity &&
        time - engine->ended.time < input->settings->judge_window)
        return;
    engine->ended.id = tracked->shown.id;
    engine->ended.severity = tracked->announced;
    engine->ended.time = time;
}

/* Applies MAX_SUBJECTS, announces the changes, and drops what is neither shown nor pending. */
static void publish(struct engine *engine, struct rule_state *state, const struct rule_input *input)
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
            if (!shown->severity && !shown->muted)
                note_end(engine, tracked, input);
            tracked->announced = shown->severity;
        }
        if (shown->severity || tracked->rising)
            state->tracked[kept++] = tracked;
        else
            tracked_free(tracked);
    }
    state->count = kept;
}

/* Gives a rule that has lost its evidence the real cause as its reason. A gap spoils every sum that
 * spans it, so the cause stays for as long as the rule cannot judge, up to the longest of them. */
static void check_evidence(const struct rule *rule, const struct rule_input *input)
{
    struct rule_state *state = input->state;
    const struct facts *facts = input->facts;
    const char *cause = lost_evidence(facts, rule->sources);
    size_t known = known_figures(facts);

    if (!rule->sources || any_source_is_off(facts, rule->sources))
        state->known_figures = 0;
    if (!cause && state->reason && known < state->known_figures)
        cause = "figures have vanished from vmstat or meminfo";
    state->lost = cause;
    if (cause) {
        free(state->loss);
        state->loss = clean_dup(cause);
        state->lost_at = facts->time;
        cannot_judge(input, "%s", cause);
    } else if (state->loss && state->reason &&
               facts->time - state->lost_at <
                   fmax(2 * input->settings->sustained, input->settings->judge_window)) {
        cannot_judge(input, "its readings have a gap (%s)", state->loss);
    } else {
        free(state->loss);
        state->loss = NULL;
        state->known_figures = state->reason ? 0 : known;
    }
}

static void run_rule(const struct rule *rule, const struct rule_input *input,
                     const char *silenced_by)
{
    struct rule_state *state = input->state;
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
    host = finding_about(input, SUBJECT_HOST, "");
    state->kept = state->count;
    if (silenced_by)
        log_rule(host, "silent while %s holds", silenced_by);
    else
        rule->judge(input, host);
    check_evidence(rule, input);
    if (state->reason)
        log_rule(host, "not judged: %s", state->reason);
    else if (!host->severity && !silenced_by)
        log_rule(host, "nothing found on the host");
}

static void settle_rule(const struct rule *rule, const struct rule_input *input, double wall_time)
{
    struct rule_state *state = input->state;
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
    state->judged |= found || (!state->reason && !input->is_starting);
    for (size_t i = 0; i < state->count; i++)
        settle_finding(rule, state->tracked[i], input, at_once, wall_time);
}

/* Muted harm is harm too. */
static bool warns_of_host(const struct rule_state *state)
{
    for (size_t i = 0; i < state->count; i++)
        if (state->tracked[i]->shown.severity >= SEVERITY_WARNING &&
            state->tracked[i]->shown.subject.kind == SUBJECT_HOST)
            return true;
    return false;
}

/* Whether an earlier rule shows harm to the cgroup that this finding is about, or with none, to
 * any. */
static bool is_harmed(const struct engine *engine, size_t rule, const struct finding *finding)
{
    for (size_t i = 0; i < rule; i++) {
        for (size_t k = 0; rules[i].role == SHOWS_HARM && k < engine->rule[i].count; k++) {
            const struct finding *harm = &engine->rule[i].tracked[k]->shown;

            if (harm->severity && (finding->subject.kind == SUBJECT_HOST ||
                                   streq(harm->cgroup ?: "", finding->subject.name)))
                return true;
        }
    }
    return false;
}

static void remember_undos(struct engine *engine, const struct facts *facts)
{
    for (const struct rule_state *state = engine->rule; state < engine->rule + RULE_COUNT; state++)
        for (size_t i = 0; i < state->count; i++)
            if (state->tracked[i]->shown.severity && !state->tracked[i]->omitted)
                undos_remember(&engine->undos, &state->tracked[i]->shown, facts);
    undos_update(&engine->undos, facts);
}

void engine_judge(struct engine *engine, const struct rule_input *input, double wall_time)
{
    struct rule_input own = *input;
    const char *harm = NULL;

    for (size_t i = 0; i < RULE_COUNT; i++) {
        own.state = &engine->rule[i];

        /* What the totals since boot showed must not be held once there are rates. */
        own.state->judged &= engine->since_boot == !input->window;
        run_rule(&rules[i], &own, rules[i].role == ADVISES_MORE_THP ? harm : NULL);
        for (size_t k = 0; rules[i].role == ADVISES_MORE_THP && k < own.state->count; k++)
            if (is_harmed(engine, i, &own.state->tracked[k]->fresh))
                finding_clear(&own.state->tracked[k]->fresh);
        settle_rule(&rules[i], &own, wall_time);
        publish(engine, own.state, input);
        if (rules[i].role == SHOWS_HARM && warns_of_host(own.state))
            harm = rules[i].id;
    }
    engine->since_boot = !input->window;
    remember_undos(engine, input->facts);
}

void engine_free(struct engine *engine)
{
    for (struct rule_state *state = engine->rule; state < engine->rule + RULE_COUNT; state++) {
        for (size_t i = 0; i < state->count; i++)
            tracked_free(state->tracked[i]);
        free(state->tracked);
        free(state->reason);
        free(state->loss);
    }
    undos_free(&engine->undos);
}
