/* A plan, for the terminal and as a page. Both are drawn from its document. */
#pragma once

#include "daemon/advice/steps.h"
#include "lib/json.h"

/* The steps are given apart, since the terminal gets the commands that the document leaves out. */
void plan_text(struct text *text, const cJSON *document, const struct steps *steps, bool colour);

/* Of a document that has been checked. */
void plan_check_text(struct text *text, const cJSON *document, bool is_effective, bool colour);

void plan_html(struct text *text, const cJSON *document);

/* One service's row, without its name and its reason. */
#define PLAN_TITLES "SERVICE|DECISION|MEMORY|HUGE NOW|MEASURED GAIN|MEMORY CHANGE"
struct plan_row {
    char cell[5][64];
};
struct plan_row plan_row(const cJSON *service);

/* "hugetlb pool of 2 MiB pages", and "0 to 268 pages (536 MiB)". */
struct word plan_pool_title(const cJSON *pool);
void plan_pool_change(struct text *text, const cJSON *pool);
