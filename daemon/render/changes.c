/* The output of diff. */
#include "daemon/render/results.h"
#include "daemon/render/table.h"
#include "probes/measure/json.h"

#define WIDTH 72
#define ROW "  %-13s %10s %10s  %-20s %s"

static const char too_few_runs[] =
    "no verdict with only one run on a side: separate runs differ more than the pairs within "
    "one, so record several, as with --repeat 5";

static bool has_verdict(const struct change *change)
{
    return isfinite(change->speedup.lower);
}

/* An array of {"key", "before", "after"}. */
static cJSON *differences(const struct saved *saved)
{
    cJSON *list = check_alloc(cJSON_CreateArray());
    const cJSON *setting;

    for (int side = 0; side < SIDES; side++) {
        cJSON_ArrayForEach (setting, saved[side].settings) {
            const char *before = json_get_string(saved[BEFORE].settings, setting->string);
            const char *later = json_get_string(saved[AFTER].settings, setting->string);
            cJSON *difference;

            if (streq(before, later) || (side == AFTER && *before))
                continue;
            difference = json_append(list);
            json_string(difference, "key", setting->string);
            json_string(difference, "before", before);
            json_string(difference, "after", later);
        }
    }
    return list;
}

static void add_change(cJSON *object, const struct change *change)
{
    json_case(object, change->what);
    json_string(object, "unit", unit_names[change->what->unit]);
    for (int side = 0; side < SIDES; side++) {
        if (change->side[side].runs) {
            cJSON *part = json_object(object, side_names[side]);

            json_real(part, "value", change->side[side].value);
            json_count(part, "runs", change->side[side].runs);
            json_nonzero(part, "duplicates", change->side[side].copies);
        }
    }
    if (!*change->reason)
        json_speedup(object, change->speedup, has_verdict(change));
    if (!has_verdict(change))
        json_string(object, "reason", *change->reason ? change->reason : too_few_runs);
}

cJSON *changes_json(const struct changes *changes)
{
    cJSON *document = json_document(), *list;

    for (int side = 0; side < SIDES; side++) {
        cJSON *file = json_object(document, side_names[side]);

        json_string(file, "file", changes->saved[side].path);
        json_count(file, "runs", changes->saved[side].runs);
        json_nonzero(file, "runs_left_out", changes->saved[side].other_runs);
    }
    cJSON_AddItemToObject(document, "differences", differences(changes->saved));
    list = json_array(document, "results");
    for (size_t i = 0; i < changes->count; i++)
        add_change(json_append(list), &changes->change[i]);
    return document;
}

static void write_heading(struct text *text, const struct saved *saved)
{
    CLEANUP(json_free) cJSON *list = differences(saved);
    const cJSON *difference;

    for (int side = 0; side < SIDES; side++) {
        CLEANUP(text_free) struct text line = { 0 };
        const char *kernel = json_get_string(saved[side].settings, "kernel");

        text_put(&line, saved[side].path);
        if (saved[side].runs)
            text_printf(&line, ", %u run%s", saved[side].runs, saved[side].runs == 1 ? "" : "s");
        text_printf(&line, "%s%s", *kernel ? ", Linux " : "", kernel);
        if (saved[side].other_runs)
            text_printf(&line, "; %u more, of a different command or kernel, left out",
                        saved[side].other_runs);
        text_wrap(text, side == BEFORE ? "Before: " : "After:  ", line.data, WIDTH);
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
    struct word value[SIDES] = { { "-" }, { "-" } };
    const char *verdict = has_verdict(change) ? verdict_names[stats_verdict(change->speedup)] : "";

    for (int side = 0; side < SIDES; side++)
        if (change->side[side].runs)
            value[side] = show_value(what->unit, change->side[side].value);
    text_printf(text, ROW, show_backing(what).text, value[BEFORE].text, value[AFTER].text,
                show_speedup(change->speedup).text, verdict);
    while (text->data[text->length - 1] == ' ')
        text->length--;
    text_put(text, "\n");
    if (*change->reason)
        text_wrap(text, "    ", change->reason, WIDTH);
    for (int side = 0; side < SIDES; side++)
        if (change->side[side].copies)
            text_printf(text, "    %zu duplicate%s %s left out\n", change->side[side].copies,
                        change->side[side].copies > 1 ? "s" : "", side_names[side]);
        else if (change->side[side].runs && change->side[side].runs < saved[side].runs)
            text_printf(text, "    measured in only %zu of the %u runs %s\n",
                        change->side[side].runs, saved[side].runs, side_names[side]);
}

static void write_summary(struct text *text, const struct changes *changes)
{
    size_t counts[INCONCLUSIVE + 1] = { 0 }, judged = 0;
    bool any_single_run = false;

    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->change[i];

        judged += has_verdict(change);
        counts[stats_verdict(change->speedup)] += has_verdict(change);
        any_single_run = any_single_run || (!has_verdict(change) && !*change->reason);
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
        text_wrap(text, "Note: ", too_few_runs, WIDTH);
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
