#include "daemon/render/html.h"

#include <ctype.h>
#include <gnutls/crypto.h>

/* local.am makes each of these files a string. */
static const char page_style[] =
#include "daemon/render/html/page.css.inc"
    ;
static const char page_script[] =
#include "daemon/render/html/page.js.inc"
    ;
static const char runbook[] =
#include "daemon/render/html/runbook.inc"
    ;

static void allow(struct text *policy, const char *kind, const char *source)
{
    unsigned char hash[32] = { 0 };
    gnutls_datum_t encoded = { 0 };

    gnutls_hash_fast(GNUTLS_DIG_SHA256, source, strlen(source), hash);
    gnutls_base64_encode2(&(gnutls_datum_t){ hash, sizeof hash }, &encoded);
    text_printf(policy, "; %s-src 'sha256-%.*s'", kind, (int)encoded.size,
                (const char *)check_alloc(encoded.data));
    gnutls_free(encoded.data);
}

const char *html_policy(void)
{
    static struct text policy;
    CLEANUP(text_free) struct text style = { 0 };

    if (policy.length)
        return policy.data;
    text_printf(&style, "%s%s", svg_style, page_style);
    text_put(&policy, "default-src 'none'; img-src data:; connect-src 'self'; form-action 'self'; "
                      "base-uri 'none'; frame-ancestors 'none'");
    allow(&policy, "style", style.data);
    allow(&policy, "script", page_script);
    return policy.data;
}

void html_put(struct text *text, const char *open, const char *content, const char *close)
{
    text_put(text, open);
    text_markup(text, content);
    text_put(text, close);
}

void html_put_prose(struct text *text, const char *open, const char *content, const char *close)
{
    CLEANUP(text_free) struct text grouped = { 0 };

    for (const char *at = content; *at;) {
        size_t length = MAX(1, strcspn(at, " ")), digits = strspn(at, "0123456789");
        bool is_count = digits > 4 && digits < 16 && *at != '0' &&
                        (digits == length || (digits + 1 == length && strchr(",.;", at[digits])) ||
                         skip_prefix(at + digits, "/s"));

        if (is_count)
            text_put(&grouped, show_grouped(strtod(at, NULL)).text);
        else
            text_add(&grouped, at, length);
        at += is_count ? digits : length;
    }
    html_put(text, open, text_string(&grouped), close);
}

void html_begin(struct text *text, const char *title)
{
    html_put(text,
             "<!doctype html>\n<html lang='en'><head><meta charset='utf-8'>"
             "<meta name='viewport' content='width=device-width,initial-scale=1'>"
             "<link rel='icon' href='data:,'><title>",
             title, "</title>");
    text_printf(text, "<style>%s%s</style></head><body>\n", svg_style, page_style);
}

void html_end(struct text *text, bool follows)
{
    if (follows)
        text_printf(text, "<div id='readout' hidden></div><script>%s</script>", page_script);
    text_put(text, "</body></html>\n");
}

void html_way_back(struct text *text, const char *path)
{
    CLEANUP(text_free) struct text top = { 0 };

    text_put(&top, "./");
    for (const char *slash = strchr(path, '/'); slash && (slash = strchr(slash + 1, '/'));)
        text_put(&top, "../");
    text_printf(text,
                "<header><nav><a href='%s'>Back to the status page</a> "
                "<a href='%smetrics'>Metrics</a></nav></header>",
                top.data, top.data);
}

void text_url_part(struct text *text, const char *foreign)
{
    /* A pod's name keeps its slashes. Beside dots, a browser would take them for a way up. */
    const char *plain = strstr(foreign, "./") || strstr(foreign, "/.") ? "-._~@" : "-._~@/";

    for (const unsigned char *at = (const unsigned char *)foreign; *at; at++)
        text_printf(text, isalnum(*at) || strchr(plain, *at) ? "%c" : "%%%02X", *at);
}

void span_form_html(struct text *text, const char *since, const char *until)
{
    html_put(text,
             "<form action='#timeline'><label>From <input name='since' required "
             "placeholder='12h, 22:00 or a date' value='",
             since ?: "", "'></label>");
    html_put(text, "<label>until <input name='until' placeholder='now' value='", until ?: "",
             "'></label><button>Show</button></form>");
}

void error_html(struct text *text, const char *path, const char *title, const char *message,
                const char *since, const char *until)
{
    html_begin(text, title);
    html_way_back(text, path);
    html_put(text, "<main class='prose'><h1>", title, "</h1>");
    html_put(text, "<p>", message, "</p>");
    if (since)
        span_form_html(text, since, until);
    text_put(text, "</main>");
    html_end(text, false);
}

void runbook_html(struct text *text)
{
    html_begin(text, "thpmon: the runbook");
    html_way_back(text, "/");
    text_printf(text, "<main class='prose'>%s", runbook);
    html_put(text, "<p class='soft'>The rest of the manual is installed in ", DOCDIR "/docs",
             ".</p></main>");
    html_end(text, false);
}
