/* The output of trial. */
#pragma once

#include "daemon/advice/steps.h"
#include "lib/json.h"
#include "probes/trial/trial.h"

/* What it will do, and what that may cost. */
void trial_plan_text(struct text *text, const struct trial *trial);

/* The verdict and its reason, with which trial_text() starts. */
void trial_verdict_text(struct text *text, const struct trial *trial, bool colour);

/* `lasting` has the steps that make the better page size last, if any. The second takes over
 * `host`. */
void trial_text(struct text *text, const struct trial *trial, const struct steps *lasting,
                bool colour);
cJSON *trial_json(const struct trial *trial, const struct steps *lasting, cJSON *host);

/* What differs from before the trial, as clauses. Nothing if nothing does. */
void trial_traces_text(struct text *text, const struct trial_traces *traces);

/* Why it has no verdict, or was cut short. May be empty. */
void trial_reason(char *reason, size_t size, const struct trial *trial);

#define TRIAL_ASSUMPTION                                                                           \
    "Without --counter this compares CPU time, and assumes that the service did the same work in " \
    "every second."
