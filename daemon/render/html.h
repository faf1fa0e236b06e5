/* What all pages for a browser share, and the two that show nothing of the host. Each is one
 * document with nothing to fetch. Links are relative, so that they work behind a proxy. */
#pragma once

#include "daemon/render/html/svg.h"

#define HTML_TYPE "text/html; charset=utf-8"

/* A content security policy that allows the pages' own style sheet and script, and no other. */
const char *html_policy(void);

/* Only `content` may be someone else's text. */
void html_put(struct text *text, const char *open, const char *content, const char *close);

/* The same for our own sentences, whose large counts get separators. */
void html_put_prose(struct text *text, const char *open, const char *content, const char *close);

/* Up to and with <body>, and from there on. With `follows`, the page gets page.js. */
void html_begin(struct text *text, const char *title);
void html_end(struct text *text, bool follows);

/* A refusal of the request for `path`, with the way back to the status page. */
void error_html(struct text *text, const char *path, const char *title, const char *message);

/* docs/findings.md, as it was at build time. A rule's heading has the rule's id. */
void runbook_html(struct text *text);
