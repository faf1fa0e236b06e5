#include "daemon/advice/steps.h"

static char *copy(const char *string)
{
    return string ? clean_dup(string) : NULL;
}

struct step step_copy(const struct step *step)
{
    return (struct step){ copy(step->action), copy(step->command), copy(step->undo),
                          copy(step->file),   copy(step->wanted),  copy(step->present),
                          step->has_secrets };
}

void step_free(struct step *step)
{
    free(step->action);
    free(step->command);
    free(step->undo);
    free(step->file);
    free(step->wanted);
    free(step->present);
    *step = (struct step){ 0 };
}

void steps_append(struct steps *steps, const struct steps *more)
{
    FOR_EACH_STEP (step, more)
        *APPEND(steps->step, steps->count) = step_copy(step);
}

void steps_free(struct steps *steps)
{
    FOR_EACH_STEP (step, steps)
        step_free(step);
    free(steps->step);
    *steps = (struct steps){ 0 };
}

void advise(struct steps *steps, const char *action, const char *command, const char *undo)
{
    *APPEND(steps->step, steps->count) = (struct step){ copy(action), copy(command), copy(undo) };
}

void advise_in_words(struct steps *steps, const char *format, ...)
{
    char action[4 * REASON_SIZE];

    FORMAT_ARGUMENTS(action, sizeof action, format);
    advise(steps, action, NULL, NULL);
}

/* The value of a setting can come from a capture, which anyone may have written. */
static bool is_plain(const char *value)
{
    return *value && !value[strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789+_")];
}

bool advise_word(struct steps *steps, const char *action, const char *file, const char *wanted,
                 const char *present)
{
    char command[REASON_SIZE], undo[REASON_SIZE];

    if (!is_plain(wanted) || !is_plain(present) || streq(wanted, present))
        return false;
    FORMAT(command, "echo %s > %s", wanted, file);
    FORMAT(undo, "echo %s > %s", present, file);
    *APPEND(steps->step, steps->count) =
        (struct step){ copy(action), copy(command), copy(undo),
                       copy(file),   copy(wanted),  copy(present) };
    return true;
}

bool advise_number(struct steps *steps, const char *action, const char *file, double wanted,
                   double present)
{
    return isfinite(wanted + present) &&
           advise_word(steps, action, file, show_real(wanted).text, show_real(present).text);
}
