/* A report as one screen of 80 columns. Only a command may be longer: it is never broken. */
#pragma once

#include "daemon/findings/report.h"

void report_text(struct text *text, const struct report *report, bool colour);
