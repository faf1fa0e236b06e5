#include "daemon/render/plan.h"

#include "daemon/render/results.h"
#include "daemon/render/steps.h"
#include "daemon/render/text/table.h"

struct plan_row plan_row(const cJSON *service)
{
    const cJSON *speedup = json_get(service, "speedup");
    const double memory = json_get_real(service, "memory_bytes");
    const double huge = json_get_real(service, "huge_ratio");
    const double change = json_get_real(service, "memory_change_bytes");
    const struct word gain = show_speedup((struct interval){ json_get_real(speedup, "estimate"),
                                                             json_get_real(speedup, "lower"),
                                                             json_get_real(speedup, "upper") });
    struct plan_row row;

    FORMAT(row.cell[0], "%s", json_get_string(service, "decision"));
    FORMAT(row.cell[1], "%s", isnan(memory) ? "?" : show_bytes(memory).text);
    FORMAT(row.cell[2], isnan(huge) ? "?" : "%.0f%%", 100 * huge);
    FORMAT(row.cell[3], "%s", gain.text);
    FORMAT(row.cell[4], "%s", isnan(change) ? "?" : change == 0 ? "" : show_change(change).text);
    return row;
}

struct word plan_pool_title(const cJSON *pool)
{
    struct word title;

    FORMAT(title.text, "hugetlb pool of %.12s pages",
           show_bytes(json_get_real(pool, "page_size_bytes")).text);
    return title;
}

void plan_pool_change(struct text *text, const cJSON *pool)
{
    const double to = json_get_real(pool, "to");

    text_printf(text, "from %.0f to %.0f pages, which is %s", json_get_real(pool, "from"), to,
                show_bytes(to * json_get_real(pool, "page_size_bytes")).text);
}

static void put_title(struct text *text, const char *title, bool colour)
{
    text_put(text, "\n");
    text_tinted(text, BOLD, colour, title);
    text_put(text, "\n");
}

static void put_item(struct text *text, const char *name, const char *sentences)
{
    text_fold(text, "  ", name);
    text_fold(text, "      ", sentences);
}

static void put_host_changes(struct text *text, const cJSON *document, bool colour)
{
    const cJSON *settings = json_get(document, "settings"), *pools = json_get(document, "pools"),
                *item;

    if (cJSON_GetArraySize(settings) + cJSON_GetArraySize(pools))
        put_title(text, "Changes for the whole host", colour);
    cJSON_ArrayForEach (item, settings) {
        CLEANUP(text_free) struct text change = { 0 };

        text_printf(&change, "from %s to %s", json_get_string(item, "from"),
                    json_get_string(item, "to"));
        put_item(text, json_get_string(item, "path"), change.data);
    }
    cJSON_ArrayForEach (item, pools) {
        CLEANUP(text_free) struct text change = { 0 };

        plan_pool_change(&change, item);
        put_item(text, plan_pool_title(item).text, change.data);
    }
}

void plan_text(struct text *text, const cJSON *document, const struct steps *steps, bool colour)
{
    struct table table = { "llrrlr" };
    const cJSON *item;

    table_titles(&table, PLAN_TITLES);
    cJSON_ArrayForEach (item, json_get(document, "services")) {
        const struct plan_row row = plan_row(item);

        table_text(&table, json_get_string(item, "name"));
        for (size_t i = 0; i < LENGTH(row.cell); i++)
            table_text(&table, row.cell[i]);
    }
    table_render(text, &table, 0, colour);
    put_title(text, "Why", colour);
    cJSON_ArrayForEach (item, json_get(document, "services"))
        put_item(text, json_get_string(item, "name"), json_get_string(item, "reason"));
    put_host_changes(text, document, colour);
    if (cJSON_GetArraySize(json_get(document, "affected")))
        put_title(text, "Other services that those changes reach", colour);
    cJSON_ArrayForEach (item, json_get(document, "affected"))
        put_item(text, json_get_string(item, "name"), json_get_string(item, "summary"));
    if (steps->count)
        put_title(text, "Steps", colour);
    steps_text(text, steps);
}

static void put_state(struct text *text, const cJSON *item, const char *name, bool colour)
{
    const char *state = json_get_string(item, "state");
    CLEANUP(free_pointer) char *clean = clean_dup(name);
    char label[32];

    if (!*state)
        return;
    FORMAT(label, "%-15s", state);
    text_tinted(text, streq(state, "effective") ? GOOD : WARN, colour, label);
    text_printf(text, "%s\n", clean);
    text_fold(text, "               ", json_get_string(item, "state_reason"));
}

void plan_check_text(struct text *text, const cJSON *document, bool is_effective, bool colour)
{
    const size_t start = text->length;
    const cJSON *item;

    cJSON_ArrayForEach (item, json_get(document, "settings"))
        put_state(text, item, json_get_string(item, "path"), colour);
    cJSON_ArrayForEach (item, json_get(document, "pools"))
        put_state(text, item, plan_pool_title(item).text, colour);
    cJSON_ArrayForEach (item, json_get(document, "services"))
        if (json_get(item, "expects"))
            put_state(text, item, json_get_string(item, "name"), colour);
    if (text->length == start)
        text_put(text, "The plan changes nothing.\n");
    else
        text_put(text, is_effective ? "\nEvery change of the plan has taken effect.\n"
                                    : "\nNot every change of the plan has taken effect.\n");
}
