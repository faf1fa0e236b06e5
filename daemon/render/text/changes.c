/* The output of diff. */
#include "daemon/render/results.h"
#include "daemon/render/text/table.h"
#include "probes/measure/json.h"

#define WIDTH 72
#define ROW "  %-13s %10s %10s  %-20s %s"

static void write_heading(struct text *text, const struct saved *saved)
{
    CLEANUP(json_free) cJSON *list = changed_settings_json(saved);
    const cJSON *difference;

    for (int which = 0; which < COMPARED_FILES; which++) {
        CLEANUP(text_free) struct text line = { 0 };
        const char *kernel = json_get_string(saved[which].settings, "kernel");

        text_put(&line, saved[which].path);
        if (saved[which].runs)
            text_printf(&line, ", %u run%s", saved[which].runs, saved[which].runs == 1 ? "" : "s");
        text_printf(&line, "%s%s", *kernel ? ", Linux " : "", kernel);
        if (saved[which].other_runs)
            text_printf(&line, "; %u more, of a different command or kernel, left out",
                        saved[which].other_runs);
        text_wrap(text, which == BEFORE ? "Before: " : "After:  ", line.data, WIDTH);
    }
    text_put(text, list->child ? "\nSettings that differ:\n" : "\nNo recorded setting differs.\n");
    cJSON_ArrayForEach (difference, list) {
        CLEANUP(text_free) struct text line = { 0 };
        const char *before = json_get_string(difference, "before");
        const char *later = json_get_string(difference, "after");

        text_printf(&line, "%s: %s -> %s", json_get_string(difference, "key"),
                    *before ? before : "(none)", *later ? later : "(none)");
        text_wrap(text, "  ", line.data, WIDTH);
    }
}

static void write_change(struct text *text, const struct change *change, const struct saved *saved)
{
    const struct result *what = change->what;
    struct word value[COMPARED_FILES] = { { "-" }, { "-" } };
    const char *verdict =
        change_has_verdict(change) ? verdict_names[stats_verdict(change->speedup)] : "";

    for (int which = 0; which < COMPARED_FILES; which++)
        if (change->of[which].runs)
            value[which] = show_value(what->unit, change->of[which].value);
    text_printf(text, ROW, show_backing(what).text, value[BEFORE].text, value[AFTER].text,
                show_speedup(change->speedup).text, verdict);
    while (text->data[text->length - 1] == ' ')
        text->length--;
    text_put(text, "\n");
    if (*change->reason)
        text_wrap(text, "    ", change->reason, WIDTH);
    for (int which = 0; which < COMPARED_FILES; which++)
        if (change->of[which].copies)
            text_printf(text, "    %zu duplicate%s %s left out\n", change->of[which].copies,
                        change->of[which].copies > 1 ? "s" : "", compared_file_names[which]);
        else if (change->of[which].runs && change->of[which].runs < saved[which].runs)
            text_printf(text, "    measured in only %zu of the %u runs %s\n",
                        change->of[which].runs, saved[which].runs, compared_file_names[which]);
}

static void write_summary(struct text *text, const struct changes *changes)
{
    size_t counts[INCONCLUSIVE + 1] = { 0 }, judged = 0;
    bool any_single_run = false;

    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->change[i];

        judged += change_has_verdict(change);
        counts[stats_verdict(change->speedup)] += change_has_verdict(change);
        any_single_run = any_single_run || (!change_has_verdict(change) && !*change->reason);
    }
    text_put(text, "\nA speedup above 1 is better after.");
    if (judged) {
        text_put(text, " Its 95% interval comes from the\nspread between runs: ");
        for (enum verdict verdict = FASTER; verdict <= INCONCLUSIVE; verdict++)
            text_printf(text, "%zu %s%s", counts[verdict], verdict_names[verdict],
                        verdict == INCONCLUSIVE ? "." : ", ");
    }
    text_put(text, "\n");
    if (any_single_run)
        text_wrap(text, "Note: ", TOO_FEW_RUNS, WIDTH);
}

/* ASCII within WIDTH. A line breaks before a short word, and inside a long one. */
static void wrap_as_ascii(struct text *to, const char *from)
{
    size_t column = 0;

    for (; *from; from++) {
        struct word piece = { { *from } };
        size_t next_word = strcspn(from + 1, " \n");

        if (*from & 0x80)
            FORMAT(piece.text, "\\x%02x", *from & 0xff);
        column = *from == '\n' ? 0 : column + strlen(piece.text);
        if (column + (*from == ' ' && next_word < WIDTH / 2 ? next_word : 0) > WIDTH) {
            text_put(to, "\n  ");
            column = 2 + strlen(piece.text);
        }
        text_put(to, piece.text);
    }
}

void changes_text(struct text *text, const struct changes *changes)
{
    CLEANUP(text_free) struct text draft = { 0 };

    write_heading(&draft, changes->saved);
    if (!changes->count)
        return wrap_as_ascii(text, text_string(&draft));
    text_printf(&draft, "\n" ROW "\n", "backing", "before", "after", "speedup", "verdict");
    for (size_t i = 0; i < changes->count; i++) {
        CLEANUP(text_free) struct text title = { 0 };
        const struct change *change = &changes->change[i];

        if (!i || !result_same_case(change[-1].what, change->what)) {
            describe_case(&title, change->what);
            text_wrap(&draft, "", title.data, WIDTH);
        }
        write_change(&draft, change, changes->saved);
    }
    write_summary(&draft, changes);
    wrap_as_ascii(text, text_string(&draft));
}
