/* The status page for a browser: one document, with no script and nothing to fetch. */
#pragma once

#include "daemon/history/timeline.h"

struct page {
    const struct report *report;
    const struct facts *facts;
    const struct results *results;
    struct minutes day;
    struct minutes listed;       /* by the minute, unless its seconds are 0 */
    const struct tracer *tracer; /* NULL if stalls are not traced */
};

void page_html(struct text *text, const struct page *page);

/* A content security policy that allows the page's own style sheet and nothing else. */
const char *page_policy(void);

/* Each appends the plots that it has data for. */
void plot_present(struct text *text, const struct page *page);
void plot_day(struct text *text, const struct minutes *day);
