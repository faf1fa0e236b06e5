#include "daemon/render/services.h"
#include "daemon/advice/service_reasons.h"
#include "daemon/advice/service_steps.h"
#include "daemon/render/steps.h"
#include "daemon/render/text/table.h"

#define MOST_PIDS 6

static struct word known(double value, struct word shown)
{
    return isnan(value) ? (struct word){ "?" } : shown;
}

static struct word size_cell(double bytes)
{
    return known(bytes, show_bytes(bytes));
}

static struct word share_cell(double share)
{
    struct word word;

    FORMAT(word.text, "%.0f%%", 100 * share);
    return known(share, word);
}

struct service_row service_row(const struct service *service, const struct host_paging *paging)
{
    CLEANUP(service_advice_free) struct service_advice advice = service_advise(service, paging);
    const struct memory_use use = service_use(service);
    struct service_row row = { { size_cell(service_bytes(service)),
                                 share_cell(service_huge_share(service)),
                                 size_cell(service_waste(service)) } };

    FORMAT(row.cell[3].text, "%s", service->has_reasons ? reason_title(main_reason(&use)) : "?");
    FORMAT(row.cell[4].text, "%s", advice.change);
    return row;
}

void services_notes(struct text *notes, const struct service_scan *scan)
{
    if (scan->some_hidden)
        text_put(notes, HIDDEN_PROCESSES "\n");
    for (size_t i = 0; i < scan->count; i++) {
        const char *missing = scan->service[i].missing;
        size_t earlier = 0, all = 0;

        for (size_t j = 0; *missing && j < scan->count; j++) {
            all += streq(scan->service[j].missing, missing);
            earlier += j < i && streq(scan->service[j].missing, missing);
        }
        if (!all || earlier)
            continue;
        text_put(notes, scan->service[i].name);
        if (all > 1)
            text_printf(notes, " and %zu more", all - 1);
        text_printf(notes, ": %s\n", missing);
    }
}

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
    width -= strlen(pid);
    if (length > width && streq(strrchr(name, '.') ?: "", ".service"))
        length -= strlen(".service");
    if (length <= width)
        return table_cell(table, PLAIN, "%.*s%s", (int)length, name, pid);
    clean_copy(head, width - width / 3, name);
    for (tail = name + length - width / 3; (*tail & 0xc0) == 0x80;)
        tail++;
    table_cell(table, PLAIN, "%s~%.*s%s", head, (int)(name + length - tail), tail, pid);
}

void services_table(struct text *text, const struct service_scan *scan, bool colour)
{
    CLEANUP(free_pointer)
    struct service_row *rows = check_alloc(calloc(scan->count + 1, sizeof *rows));
    CLEANUP(text_free) struct text notes = { 0 };
    size_t widths[SERVICE_COLUMNS - 1] = { 6, 4, 5, 8, 6 }, name_width = FOLD_WIDTH;
    struct table table = { "lrrrll" };

    for (size_t i = 0; i < scan->count; i++) {
        rows[i] = service_row(&scan->service[i], &scan->paging);
        for (size_t j = 0; j < LENGTH(widths); j++)
            widths[j] = MAX(widths[j], strlen(rows[i].cell[j].text));
    }
    for (size_t j = 0; j < LENGTH(widths); j++)
        name_width -= widths[j] + 2;
    table_titles(&table, SERVICE_TITLES);
    for (size_t i = 0; i < scan->count; i++) {
        name_cell(&table, scan, i, name_width);
        for (size_t j = 0; j < LENGTH(widths); j++)
            table_text(&table, rows[i].cell[j].text);
    }
    table_render(text, &table, 0, colour);
    services_notes(&notes, scan);
    if (scan->count < scan->seen)
        text_printf(&notes, "These are the largest %zu of %zu services. ", scan->count, scan->seen);
    text_put(&notes, "For the reasons and the steps of one, run thpmon services NAME.\n");
    text_put(text, "\n");
    for (char *rest = notes.data, *line; (line = next_line(&rest));)
        text_fold(text, "", line);
}

static void put_identity(struct text *text, const struct service_scan *scan,
                         const struct service *service, bool colour)
{
    CLEANUP(text_free) struct text line = { 0 }, name = { 0 };

    text_fold(&name, "", service->name);
    name.data[--name.length] = '\0';
    text_tinted(text, BOLD, colour, name.data);
    text_put(text, "\n");
    for (size_t i = 0; i < MIN(service->pid_count, MOST_PIDS); i++)
        text_printf(&line, "%s%d", i ? ", " : "", scan->pids[service->first_pid + i]);
    if (service->pid_count > MOST_PIDS)
        text_printf(&line, " and %zu more", service->pid_count - MOST_PIDS);
    text_fold(text, "  PIDs     ", text_string(&line));
    if (*service->cgroup)
        text_fold(text, "  cgroup   ", service->cgroup);
    text_fold(text, "  runtime  ", runtime_table[service->runtime].name ?: "unknown");
}

static void put_sizes(struct text *text, const struct service *service)
{
    CLEANUP(text_free) struct text line = { 0 };
    const struct interval zero = service->zeroes.zero;
    double waste = service_waste(service);

    text_printf(&line, "%s anonymous, %s shared, %s hugetlb", size_cell(service->anon).text,
                size_cell(service->shared).text, size_cell(service->hugetlb).text);
    text_fold(text, "  memory   ", line.data);
    line.length = 0;
    text_printf(&line, "%s in THPs; %s of its memory is on huge pages",
                size_cell(service->huge).text, share_cell(service_huge_share(service)).text);
    text_fold(text, "  huge     ", isnan(service->huge) ? "not known" : line.data);
    if (service->huge == 0)
        return;
    line.length = 0;
    text_printf(&line, "%s. Of its THPs, %s (%s to %s) hold only zeroes", show_bytes(waste).text,
                share_cell(zero.estimate / service->huge).text,
                share_cell(zero.lower / service->huge).text,
                share_cell(zero.upper / service->huge).text);
    if (zero.estimate - waste > 0.01 * service->huge)
        text_printf(&line, ", but %s of that was asked for and touched in advance",
                    show_bytes(zero.estimate - waste).text);
    text_fold(text, "  waste    ", isnan(waste) ? "not measured" : line.data);
}

static void put_kinds(struct text *text, const struct service *service, bool colour)
{
    struct table table = { "lrrl" };

    table_titles(&table, "MAPPINGS|RESIDENT|HUGE|THE REST");
    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        const struct memory_use *use = &service->use[kind];

        if (use->resident == 0)
            continue;
        table_text(&table, memory_kinds[kind].name);
        table_text(&table, show_bytes(use->resident).text);
        table_text(&table, share_cell(use->huge / use->resident).text);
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
        put_title(text, "Why the rest is on base pages", colour);
    for (const struct service_reason *reason = reasons.reason;
         reason < reasons.reason + reasons.count; reason++) {
        char size[48], line[sizeof reason->summary + 20];

        FORMAT(size, "  %9s  ", show_bytes(reason->bytes).text);
        FORMAT(line, "%s: %s", reason_title(reason->id), reason->summary);
        text_fold(text, size, line);
    }
}

static void put_advice(struct text *text, const struct service *service,
                       const struct host_paging *paging, bool colour)
{
    CLEANUP(service_advice_free) struct service_advice advice = service_advise(service, paging);

    if (advice.steps.count) {
        put_title(text, advice.ends_waste ? "To end the waste" : "To give it huge pages", colour);
        steps_text(text, &advice.steps);
    } else if (service->has_reasons) {
        text_put(text, "\nNothing to change: it has the huge pages that are worth having.\n");
    }
    if (advice.to_opt_out.count && service_huge_share(service) >= 0.05) {
        put_title(text, "To take its huge pages away instead", colour);
        steps_text(text, &advice.to_opt_out);
    }
}

void services_in_full(struct text *text, const struct service_scan *scan, bool colour)
{
    for (const struct service *service = scan->service;
         service < END_OF(scan->service, scan->count); service++) {
        text_put(text, service > scan->service ? "\n" : "");
        put_identity(text, scan, service, colour);
        put_sizes(text, service);
        if (*service->missing)
            text_fold(text, "  missing  ", service->missing);
        if (service->has_mappings)
            put_kinds(text, service, colour);
        put_reasons(text, service, &scan->paging, colour);
        put_advice(text, service, &scan->paging, colour);
    }
}
