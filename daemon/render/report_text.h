/* A report as one screen of 80 columns. A long command goes on after a backslash. */
#pragma once

#include "daemon/findings/report.h"

void report_text(struct text *text, const struct report *report, bool colour);
