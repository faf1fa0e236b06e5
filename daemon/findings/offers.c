#include "daemon/findings/offers.h"

#include "probes/counters/kernel_settings.h"

#define MAX_OFFERS 1000
#define KEPT_SECONDS 86400 /* after its finding has ended. A change that old is the new normal */

static struct word word_of(const char *text)
{
    struct word word;

    FORMAT(word.text, "%s", text);
    return word;
}

static void offer_free(struct offer *offer)
{
    free(offer->subject.name);
    step_free(&offer->step);
}

void offers_free(struct offers *offers)
{
    for (size_t i = 0; i < offers->count; i++)
        offer_free(&offers->offer[i]);
    free(offers->offer);
}

static bool is_applied(const struct offer *offer)
{
    return offer->step.file && !streq(offer->value.text, offer->step.present);
}

static void note_value(struct offer *offer, struct word value)
{
    if (!*value.text || streq(value.text, offer->value.text))
        return;
    offer->value = value;
    offer->is_advised = streq(value.text, offer->step.wanted ?: "");
}

void offers_follow(struct offers *offers, const struct facts *facts)
{
    for (size_t i = 0; i < offers->count; i++)
        if (offers->offer[i].is_read)
            note_value(&offers->offer[i],
                       kernel_setting_content(facts, offers->offer[i].step.file));
}

/* The oldest offer for that file that has been applied, which has the first value; or NULL. */
static const struct offer *first_applied(const struct offers *offers, const char *file)
{
    for (size_t i = 0; file && i < offers->count; i++)
        if (is_applied(&offers->offer[i]) && streq(offers->offer[i].step.file, file))
            return &offers->offer[i];
    return NULL;
}

static bool belongs_to(const struct offer *offer, const struct finding *finding)
{
    return streq(offer->id, finding->id) && same_subject(&offer->subject, &finding->subject);
}

static bool undoes_the_same(const struct step *a, const struct step *b)
{
    return a->file && b->file ? streq(a->file, b->file)
                              : a->undo && b->undo && streq(a->undo, b->undo);
}

static void replace(char **string, const char *value)
{
    free(*string);
    *string = value ? check_alloc(strdup(value)) : NULL;
}

static void remember(struct offers *offers, const struct finding *finding, const struct step *step,
                     const struct facts *facts)
{
    const struct offer *earlier = first_applied(offers, step->file);
    const struct step *first = earlier ? &earlier->step : step;
    struct offer added = { finding->id, { finding->subject.kind } };

    for (size_t i = 0; i < offers->count; i++) {
        struct offer *offer = &offers->offer[i];

        if (!belongs_to(offer, finding) || !undoes_the_same(&offer->step, step))
            continue;
        if (step->file && !offer->is_read)
            note_value(offer, word_of(step->present));
        replace(&offer->step.wanted, step->wanted);
        return;
    }
    if (offers->count == MAX_OFFERS)
        return;
    replace(&added.subject.name, finding->subject.name);
    replace(&added.step.undo, first->undo);
    replace(&added.step.present, first->present);
    replace(&added.step.file, step->file);
    replace(&added.step.wanted, step->wanted);
    if (step->file) {
        added.value = word_of(step->present);
        added.is_read = streq(kernel_setting_content(facts, step->file).text, step->present);
    }
    *APPEND(offers->offer, offers->count) = added;
}

/* Turns a step into the note that it has been taken. */
static void mark_taken(struct step *step, const struct offer *offer)
{
    char action[REASON_SIZE] =
        "If you have taken the step that was advised earlier, this undoes it:";

    if (is_applied(offer))
        FORMAT(action, "%s was %s, and is now %s. This restores it:", offer->step.file,
               offer->step.present, offer->value.text);
    step_free(step);
    replace(&step->action, action);
    replace(&step->undo, offer->step.undo);
}

static bool shows_undo(const struct finding *finding, const struct offer *offer)
{
    for (size_t i = 0; i < finding->step_count; i++)
        if (undoes_the_same(&finding->step[i], &offer->step))
            return true;
    return false;
}

void offers_attach(struct offers *offers, struct finding *finding, const struct facts *facts)
{
    for (struct step *step = finding->step; step < END_OF(finding->step, finding->step_count);
         step++) {
        const struct offer *applied;

        if (!step->command || !step->undo)
            continue;
        remember(offers, finding, step, facts);
        applied = first_applied(offers, step->file);
        /* The settings can be newer than the finding. */
        if (applied && streq(applied->value.text, step->wanted))
            mark_taken(step, applied);
        else if (applied)
            replace(&step->undo, applied->step.undo);
    }
    for (size_t i = 0; i < offers->count; i++) {
        struct offer *offer = &offers->offer[i];

        if (!belongs_to(offer, finding))
            continue;
        offer->is_due = true;
        offer->last_shown = facts->time;
        if ((is_applied(offer) || !offer->is_read) && !shows_undo(finding, offer) &&
            finding->step_count < MAX_STEPS) {
            finding->step[finding->step_count] = (struct step){ 0 };
            mark_taken(&finding->step[finding->step_count++], offer);
        }
    }
}

void offers_report(struct offers *offers, double time, struct report *report)
{
    size_t kept = 0;

    for (size_t i = 0; i < offers->count; i++) {
        struct offer *offer = &offers->offer[i];
        bool keep = offer->is_due || (offer->is_read && is_applied(offer) &&
                                      time - offer->last_shown < KEPT_SECONDS);

        offer->is_due = false;
        if (keep)
            offers->offer[kept++] = *offer;
        else
            offer_free(offer);
    }
    offers->count = kept;
    for (size_t i = 0; i < kept; i++) {
        const struct offer *offer = &offers->offer[i];

        if (first_applied(offers, offer->step.file) == offer)
            *APPEND(report->applied, report->applied_count) =
                (struct applied_remedy){ offer->id, offer->step.file, offer->step.present,
                                         offer->value.text, offer->step.undo };
    }
}

bool was_advised(const struct rule_input *input, const struct finding *finding, const char *file)
{
    for (size_t i = 0; i < input->offers->count; i++) {
        const struct offer *offer = &input->offers->offer[i];

        if (offer->is_advised && streq(offer->step.file, file) && !streq(offer->id, finding->id))
            return true;
    }
    return false;
}
