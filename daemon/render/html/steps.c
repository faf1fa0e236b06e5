/* Steps on a page. */
#include "daemon/render/html.h"

/* A placeholder is a word of capitals on its own, as in "thpmon compare -- COMMAND". */
static bool is_placeholder(const char *word)
{
    return strlen(word) >= strlen("PID") && !word[strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")];
}

/* The box holds nothing else, so that it can be copied whole. */
static void put_command(struct text *text, const char *command)
{
    CLEANUP(text_free) struct text placeholders = { 0 };

    text_put(text, "<pre><code>");
    for (const char *at = command; *at;) {
        size_t length = MAX(1, strcspn(at, " "));
        CLEANUP(free_pointer) char *word = check_alloc(strndup(at, length));

        if (is_placeholder(word)) {
            html_put(text, "<var>", word, "</var>");
            html_put(&placeholders, placeholders.length ? " and <var>" : "<var>", word, "</var>");
        } else {
            text_markup(text, word);
        }
        at += length;
    }
    text_put(text, "</code></pre>");
    if (placeholders.length)
        text_printf(text, "<p class='soft'>Replace %s with your own.</p>", placeholders.data);
}

void undo_html(struct text *text, const char *undo)
{
    html_put(text, "<div class='undo'><span class='soft'>To undo:</span><pre><code>", undo,
             "</code></pre></div>");
}

void steps_html(struct text *text, const struct steps *steps)
{
    text_put(text, "<ol>");
    FOR_EACH_STEP (step, steps) {
        html_put(text, "<li data-key='", step->command ?: step->undo ?: "", "'>");
        text_markup(text, step->action);
        if (step->command)
            put_command(text, step->command);
        if (step->undo)
            undo_html(text, step->undo);
        text_put(text, "</li>");
    }
    text_put(text, "</ol>");
}
