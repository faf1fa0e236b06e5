/* The output of trial. */
#pragma once

#include "daemon/findings/report.h"
#include "lib/json.h"
#include "probes/trial/trial.h"

/* What it will do, and what that may cost. */
void trial_plan_text(struct text *text, const struct trial *trial);

/* `lasting` has the steps that make the better side last, if any. The second takes over `host`. */
void trial_text(struct text *text, const struct trial *trial, const struct finding *lasting,
                bool colour);
cJSON *trial_json(const struct trial *trial, const struct finding *lasting, cJSON *host);

/* What differs from before the trial, as clauses. Nothing if nothing does. */
void trial_traces_text(struct text *text, const struct trial_traces *traces);
