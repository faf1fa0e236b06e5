#include "daemon/findings/undos.h"

#include "probes/counters/kernel_settings.h"

#define MAX_UNDOS 1000
#define KEPT_SECONDS 86400 /* after its finding has ended. A change that old is the new normal */

static struct word word_of(const char *text)
{
    struct word word;

    FORMAT(word.text, "%s", text);
    return word;
}

static void undo_free(struct undo *undo)
{
    free(undo->subject.name);
    step_free(&undo->step);
}

void undos_free(struct undos *undos)
{
    for (size_t i = 0; i < undos->count; i++)
        undo_free(&undos->undo[i]);
    free(undos->undo);
}

static struct word present_value(const struct undo *undo, const struct facts *facts)
{
    struct word value =
        undo->is_read ? kernel_setting_content(facts, undo->step.file) : word_of("");

    return *value.text ? value : undo->value;
}

static bool is_applied(const struct undo *undo, const struct facts *facts)
{
    return undo->step.file && !streq(present_value(undo, facts).text, undo->step.present);
}

/* The oldest undo for that file whose step has been applied, which has the first value; or NULL. */
static const struct undo *first_applied(const struct undos *undos, const struct facts *facts,
                                        const char *file)
{
    for (const struct undo *undo = undos->undo; file && undo < END_OF(undos->undo, undos->count);
         undo++)
        if (undo->step.file && streq(undo->step.file, file) && is_applied(undo, facts))
            return undo;
    return NULL;
}

static bool belongs_to(const struct undo *undo, const struct finding *finding)
{
    return streq(undo->id, finding->id) && same_subject(&undo->subject, &finding->subject);
}

static bool undoes_the_same(const struct step *a, const struct step *b)
{
    return a->file && b->file ? streq(a->file, b->file)
                              : a->undo && b->undo && streq(a->undo, b->undo);
}

static void remember_step(struct undos *undos, const struct finding *finding,
                          const struct step *step, const struct facts *facts)
{
    const struct undo *earlier = first_applied(undos, facts, step->file);
    struct undo added = { finding->id, { finding->subject.kind } };

    for (struct undo *undo = undos->undo; undo < END_OF(undos->undo, undos->count); undo++) {
        if (!belongs_to(undo, finding) || !undoes_the_same(&undo->step, step))
            continue;
        if (step->file && !undo->is_read)
            undo->value = word_of(step->present);
        return;
    }
    if (undos->count == MAX_UNDOS)
        return;
    added.subject.name = clean_dup(finding->subject.name);
    added.step = step_copy(earlier ? &earlier->step : step);
    added.last_unapplied = earlier ? -INFINITY : facts->time;
    if (step->file) {
        added.value = word_of(step->present);
        added.is_read = streq(kernel_setting_content(facts, step->file).text, step->present);
    }
    *APPEND(undos->undo, undos->count) = added;
}

void undos_remember(struct undos *undos, const struct finding *finding, const struct facts *facts)
{
    FOR_EACH_STEP (step, &finding->steps)
        if (step->command && step->undo)
            remember_step(undos, finding, step, facts);
    for (size_t i = 0; i < undos->count; i++)
        if (belongs_to(&undos->undo[i], finding))
            undos->undo[i].last_shown = facts->time;
}

void undos_update(struct undos *undos, const struct facts *facts)
{
    size_t kept = 0;

    for (struct undo *undo = undos->undo; undo < END_OF(undos->undo, undos->count); undo++) {
        const double unshown = facts->time - undo->last_shown;

        undo->value = present_value(undo, facts);
        if (!is_applied(undo, facts))
            undo->last_unapplied = facts->time;
        if (unshown == 0 || (undo->is_read && is_applied(undo, facts) && unshown < KEPT_SECONDS))
            undos->undo[kept++] = *undo;
        else
            undo_free(undo);
    }
    undos->count = kept;
}

/* The note that a step has been taken, with its undo. */
static struct step taken_step(const struct undo *undo, const struct facts *facts)
{
    char action[REASON_SIZE] =
        "If you have taken the step that was advised earlier, this undoes it:";

    if (is_applied(undo, facts))
        FORMAT(action, "%s was %s, and is now %s. This restores it:", undo->step.file,
               undo->step.present, present_value(undo, facts).text);
    return step_copy(&(struct step){ action, .undo = undo->step.undo });
}

static bool shows_undo(const struct steps *steps, const struct undo *undo)
{
    FOR_EACH_STEP (step, steps)
        if (undoes_the_same(step, &undo->step))
            return true;
    return false;
}

static bool was_just_remedied(const struct undos *undos, const struct facts *facts, double patience,
                              const struct finding *finding)
{
    for (const struct undo *undo = undos->undo; undo < END_OF(undos->undo, undos->count); undo++)
        if (belongs_to(undo, finding) && undo->is_read && is_applied(undo, facts) &&
            streq(present_value(undo, facts).text, undo->step.wanted) &&
            facts->time - undo->last_unapplied < patience)
            return true;
    return false;
}

void undos_attach(const struct undos *undos, const struct facts *facts, double patience,
                  struct finding *finding)
{
    struct steps *steps = &finding->steps;

    if (finding->state == FINDING_ACTIVE && was_just_remedied(undos, facts, patience, finding)) {
        steps_free(steps);
        advise_in_words(steps, WAITING_TO_SEE);
    }
    FOR_EACH_STEP (step, steps) {
        const struct undo *applied = first_applied(undos, facts, step->file);

        if (applied && streq(present_value(applied, facts).text, step->wanted)) {
            step_free(step);
            *step = taken_step(applied, facts);
        } else if (applied) {
            free(step->undo);
            step->undo = clean_dup(applied->step.undo);
        }
    }
    for (const struct undo *undo = undos->undo; undo < END_OF(undos->undo, undos->count); undo++)
        if (belongs_to(undo, finding) && (is_applied(undo, facts) || !undo->is_read) &&
            !shows_undo(steps, undo))
            *APPEND(steps->step, steps->count) = taken_step(undo, facts);
}

void undos_list_applied(const struct undos *undos, const struct facts *facts, struct report *report)
{
    for (const struct undo *undo = undos->undo; undo < END_OF(undos->undo, undos->count); undo++)
        if (first_applied(undos, facts, undo->step.file) == undo)
            *APPEND(report->applied, report->applied_count) =
                (struct applied_remedy){ undo->id, undo->step.file, undo->step.present,
                                         undo->step.undo, present_value(undo, facts) };
}
