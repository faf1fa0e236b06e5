/* The undo of each step that has been advised. It is remembered, so that it stays on show once the
 * step has been taken, and restores the value from before the first such step. */
#pragma once

#include "daemon/findings/report.h"

struct undo {
    const char *id; /* of the rule that advised it */
    struct subject subject;
    struct step step;      /* as first advised */
    struct word value;     /* of the step's file, as last known */
    bool is_read;          /* the facts have that file */
    double last_shown;     /* when its finding last was */
    double last_unapplied; /* when a reading last found the first value */
};

/* Zero-initialised is empty. */
struct undos {
    struct undo *undo;
    size_t count;
};
void undos_free(struct undos *undos);

/* For each reading that is judged: the first for each finding that is shown, then the second. */
void undos_remember(struct undos *undos, const struct finding *finding, const struct facts *facts);
void undos_update(struct undos *undos, const struct facts *facts);

/* These take facts that may be newer than those judged. The first corrects the undos of a finding's
 * steps, and adds those of the steps that it no longer advises. For `patience` seconds after one
 * of its steps was taken, the finding rests on older readings, and advises nothing more. */
void undos_attach(const struct undos *undos, const struct facts *facts, double patience,
                  struct finding *finding);
void undos_list_applied(const struct undos *undos, const struct facts *facts,
                        struct report *report);
