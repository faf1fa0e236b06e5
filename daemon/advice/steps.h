/* Steps: what an operator is told to do. Their commands are safe to paste: a foreign name is
 * quoted, and none restarts anything unless its step says so. A word in capitals, such as COMMAND,
 * is a placeholder. Every string is cleaned for a terminal. */
#pragma once

#include "lib/text.h"

/* The commands are a line each for a root shell, and may be NULL. A step that has been taken has
 * only its undo. */
struct step {
    char *action, *command, *undo;
    char *file, *wanted, *present; /* if it writes one kernel file; otherwise NULL */
    bool has_secrets;              /* its command repeats a service's own options */
};
struct step step_copy(const struct step *step);
void step_free(struct step *step);

/* Zero-initialised is empty. */
struct steps {
    struct step *step;
    size_t count;
};
void steps_append(struct steps *steps, const struct steps *more);
void steps_free(struct steps *steps);

#define FOR_EACH_STEP(each, steps)                                                                 \
    for (struct step * (each) = (steps)->step; (each) < END_OF((steps)->step, (steps)->count);     \
         (each)++)

/* `command` and `undo` may be NULL. */
void advise(struct steps *steps, const char *action, const char *command, const char *undo);

/* A step without a command. */
void advise_in_words(struct steps *steps, const char *format, ...) PRINTF(2, 3);

/* Writes a kernel file, and undoes that by writing `present`. Returns false, and adds nothing, if
 * the present value is unknown or is the wanted one. */
bool advise_word(struct steps *steps, const char *action, const char *file, const char *wanted,
                 const char *present);
bool advise_number(struct steps *steps, const char *action, const char *file, double wanted,
                   double present);
