/* The steps that have been advised and can be undone. They are remembered, so that an undo stays on
 * show once its step has been taken, and restores the value from before the first such step. */
#pragma once

#include "daemon/findings/rule.h"

struct offer {
    const char *id;
    struct subject subject;
    struct step step;        /* as first advised, but for `wanted`, which is the latest */
    struct word value;       /* of the step's file, as far as that is known */
    bool is_read;            /* the facts have that file */
    bool is_advised, is_due; /* the value is one that was advised; its finding is being shown */
    double last_shown;
};

/* Zero-initialised is empty. */
struct offers {
    struct offer *offer;
    size_t count;
};
void offers_free(struct offers *offers);

/* Notes the present value of each file. */
void offers_follow(struct offers *offers, const struct facts *facts);

/* Remembers the finding's steps, corrects their undos, and adds those of the steps that it no
 * longer advises. Doing so again changes nothing. */
void offers_attach(struct offers *offers, struct finding *finding, const struct facts *facts);

/* After all findings are attached: forgets what is no longer of use, and lists what was applied. */
void offers_report(struct offers *offers, double time, struct report *report);

/* Whether the file has its value because a finding of another rule advised it. */
bool was_advised(const struct rule_input *input, const struct finding *finding, const char *file);
