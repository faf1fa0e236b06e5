#include "daemon/render/services.h"
#include "daemon/advice/service_reasons.h"
#include "daemon/render/steps.h"
#include "daemon/render/text/table.h"

#define SHORTEST_NAME 12

/* A name that others have too is no target, so it gets its PID. A long one loses its middle. */
static void name_cell(struct table *table, const struct service_scan *scan, size_t index,
                      size_t width)
{
    const struct service *service = &scan->service[index];
    const char *name = service->name, *tail;
    char pid[16] = "", head[FOLD_WIDTH];
    size_t length = strlen(name);

    for (size_t i = 0; i < scan->count; i++)
        if (i != index && streq(scan->service[i].name, name))
            FORMAT(pid, " %d", scan->pids[service->first_pid]);
    width = MAX(width, SHORTEST_NAME + strlen(pid)) - strlen(pid);
    if (length > width && streq(strrchr(name, '.') ?: "", ".service"))
        length -= strlen(".service");
    if (length <= width)
        return table_cell(table, PLAIN, "%.*s%s", (int)length, name, pid);
    clean_copy(head, width - width / 3, name);
    for (tail = name + length - width / 3; (*tail & 0xc0) == 0x80;)
        tail++;
    table_cell(table, PLAIN, "%s~%.*s%s", head, (int)(name + length - tail), tail, pid);
}

void services_table(struct text *text, const struct advised_scan *advised, bool colour)
{
    const struct service_scan *scan = advised->scan;
    CLEANUP(free_pointer)
    struct service_row *rows = check_alloc(calloc(scan->count + 1, sizeof *rows));
    CLEANUP(text_free) struct text notes = { 0 };
    size_t widths[SERVICE_COLUMNS - 1] = { 6, 4, 5, 12, 6 }, name_width = FOLD_WIDTH;
    struct table table = { "lrrrll" };

    for (size_t i = 0; i < scan->count; i++) {
        rows[i] = service_row(&scan->service[i], &advised->advice[i]);
        for (size_t j = 0; j < LENGTH(widths); j++)
            widths[j] = MAX(widths[j], strlen(rows[i].cell[j].text));
    }
    for (size_t j = 0; j < LENGTH(widths); j++)
        name_width -= MIN(name_width, widths[j] + 2);
    table_titles(&table, SERVICE_TITLES);
    for (size_t i = 0; i < scan->count; i++) {
        name_cell(&table, scan, i, name_width);
        for (size_t j = 0; j < LENGTH(widths); j++)
            table_text(&table, rows[i].cell[j].text);
    }
    table_render(text, &table, 0, colour);
    services_notes(&notes, advised);
    if (scan->count < scan->seen)
        text_printf(&notes, "These are the largest %zu of %zu services. ", scan->count, scan->seen);
    text_put(&notes, "For the reasons and the steps of one, run thpmon services NAME.\n");
    text_put(text, "\n");
    for (char *rest = notes.data, *line; (line = next_line(&rest));)
        text_fold(text, "", line);
}

static void put_facts(struct text *text, const struct service_scan *scan,
                      const struct service *service, bool colour)
{
    CLEANUP(service_lines_free) struct service_lines lines = service_lines(scan, service);
    CLEANUP(text_free) struct text name = { 0 };

    text_fold(&name, "", service->name);
    name.data[--name.length] = '\0';
    text_tinted(text, BOLD, colour, name.data);
    text_put(text, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        char label[16];

        FORMAT(label, "  %-9s", lines.line[i].label);
        text_fold(text, label, text_string(&lines.line[i].text));
    }
}

static void put_kinds(struct text *text, const struct service *service, bool colour)
{
    struct table table = { "lrrl" };

    table_titles(&table, "MAPPINGS|RESIDENT|HUGE|WHY NOT HUGE");
    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        const struct memory_use *use = &service->use[kind];

        if (use->resident == 0)
            continue;
        table_text(&table, memory_kinds[kind].name);
        table_text(&table, show_bytes(use->resident).text);
        table_cell(&table, PLAIN, "%.0f%%",
                   100 * (use->huge + use->base[BASE_SMALLER_THPS]) / use->resident);
        table_text(&table, reason_title(main_reason(use)));
    }
    text_put(text, "\n");
    table_render(text, &table, 2, colour);
}

static void put_title(struct text *text, const char *title, bool colour)
{
    text_put(text, "\n");
    text_tinted(text, BOLD, colour, title);
    text_put(text, "\n");
}

static void put_reasons(struct text *text, const struct service *service,
                        const struct host_paging *paging, bool colour)
{
    const struct service_reasons reasons = service_reasons(service, paging);

    if (reasons.count)
        put_title(text, REASONS_TITLE, colour);
    for (const struct service_reason *reason = reasons.reason;
         reason < reasons.reason + reasons.count; reason++) {
        char size[48], line[sizeof reason->summary + 20];

        FORMAT(size, "  %9s  ", show_bytes(reason->bytes).text);
        FORMAT(line, "%s: %s", reason_title(reason->id), reason->summary);
        text_fold(text, size, line);
    }
}

static void put_steps(struct text *text, const char *title, const struct steps *steps, bool colour)
{
    if (!steps->count)
        return;
    put_title(text, title, colour);
    steps_text(text, steps);
}

void service_in_full(struct text *text, const struct advised_scan *advised, size_t index,
                     bool colour)
{
    const struct service *service = &advised->scan->service[index];
    const struct service_advice *advice = &advised->advice[index];

    put_facts(text, advised->scan, service, colour);
    if (service->has_mappings)
        put_kinds(text, service, colour);
    put_reasons(text, service, &advised->scan->paging, colour);
    if (*advice->change.reason) {
        text_put(text, "\n");
        text_fold(text, "", advice->change.reason);
    }
    put_steps(text, service_steps_title(advice), &advice->steps, colour);
    put_steps(text, SETTLE_TITLE, &advice->to_settle, colour);
    put_steps(text, OPT_OUT_TITLE, &advice->to_opt_out, colour);
}
