/* The status page for a browser: one document, which needs no script and nothing else fetched. */
#pragma once

#include "daemon/advice/service_steps.h"
#include "daemon/history/timeline.h"

struct page {
    const struct report *report;
    const struct facts *facts;
    const struct advised_scan *services;
    const struct results *results;
    const struct minutes *minutes; /* NULL for a capture that was never watched */
    const struct tracer *tracer;   /* NULL if stalls are not traced */
    const char *since, *until;     /* as the request gave them, or NULL */
    const char *host;              /* may be NULL */
    const char *replayed;          /* the directory; NULL for the running host */
    const char *storage_trouble; /* NULL or empty while history is being stored, or none is kept */
    double retention;            /* seconds */
};

#define NO_PAST "This replay has not changed while thpmon watched it, so it has no past."

void page_html(struct text *text, const struct page *page);

/* One service in full. `path` is the page's own, and `minutes` may be NULL. */
void service_page_html(struct text *text, const char *path, const struct advised_scan *advised,
                       size_t index, const struct minutes *minutes);

/* Its parts. Each plot is left out if there is no data for it. */
void findings_html(struct text *text, const struct report *report);
void timeline_html(struct text *text, const struct page *page);
void plot_present(struct text *text, const struct page *page);
void plot_minutes(struct text *text, const struct minutes *minutes, double since);
void plot_service(struct text *text, const struct minutes *minutes, const char *name);
void services_html(struct text *text, const struct advised_scan *advised);
