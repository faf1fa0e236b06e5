/* What all pages for a browser share, and the two that show nothing of the host. Each is one
 * document with nothing to fetch. Links are relative, so that they work behind a proxy. */
#pragma once

#include "daemon/advice/steps.h"
#include "daemon/render/html/svg.h"

#define HTML_TYPE "text/html; charset=utf-8"

/* A content security policy that allows the pages' own style sheet and script, and no other. */
const char *html_policy(void);

/* Only `content` may be someone else's text. */
void html_put(struct text *text, const char *open, const char *content, const char *close);

/* The same for text without a foreign name in it, whose large counts get separators. */
void html_put_prose(struct text *text, const char *open, const char *content, const char *close);

/* Numbered, with a box to copy for each command. */
void steps_html(struct text *text, const struct steps *steps);
void undo_html(struct text *text, const char *undo);

/* A header with links to the top, for the page at that path. */
void html_way_back(struct text *text, const char *path);

/* The form that chooses a span of the past. Either text may be NULL. */
void span_form_html(struct text *text, const char *since, const char *until);

/* Percent-encoded, as part of a path or a query. */
void text_url_part(struct text *text, const char *foreign);

/* Up to and with <body>, and from there on. With `follows`, the page gets page.js. */
void html_begin(struct text *text, const char *title);
void html_end(struct text *text, bool follows);

/* A refusal of the request for `path`, with the way back to the status page. If the request chose
 * a span, `since` is not NULL, and the form for that is shown again. */
void error_html(struct text *text, const char *path, const char *title, const char *message,
                const char *since, const char *until);

/* docs/findings.md, as it was at build time. A rule's heading has the rule's id. */
void runbook_html(struct text *text);
