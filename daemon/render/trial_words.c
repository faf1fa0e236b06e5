/* What the text and the JSON of a trial word alike. */
#include "daemon/render/trial.h"

void trial_reason(char *reason, size_t size, const struct trial *trial)
{
    CLEANUP(text_free) struct text text = { 0 };

    if (*trial->stopped)
        text_printf(&text, "stopped early: %s", trial->stopped);
    if (*trial->outcome.reason)
        text_printf(&text, "%s%s", text.length ? "; " : "", trial->outcome.reason);
    if (*trial->outcome.reason && trial->forked_seconds > trial->seconds / 2)
        text_printf(&text, "; most of the time went to waiting for its children to end");
    if (isfinite(trial->needed_budget))
        text_printf(&text, "; about --budget %.0fs should settle it", trial->needed_budget);
    clean_copy(reason, size, text_string(&text));
}

static void add_trace(struct text *text, double bytes, const char *words)
{
    if (bytes > 0)
        text_printf(text, "%s%s %s", text->length ? "; " : "", show_bytes(bytes).text, words);
}

void trial_traces_text(struct text *text, const struct trial_traces *traces)
{
    add_trace(text, traces->still_huge, "could not be put back on base pages");
    add_trace(text, traces->still_base, "could not be put back on huge pages");
    if (text->length)
        text_printf(text, ", because %s", traces->cause);
    add_trace(text, traces->strayed, "went to another NUMA node");
    add_trace(text, traces->filled, "of holes stay filled");
    add_trace(text, traces->freed, "of pages that held only zeroes were freed");
}
