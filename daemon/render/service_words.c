/* What the text and the page word alike about a service. */
#include "daemon/advice/service_reasons.h"
#include "daemon/render/services.h"

#define MOST_PIDS 6

static struct word size_cell(double bytes)
{
    return isnan(bytes) ? (struct word){ "?" } : show_bytes(bytes);
}

static struct word share_cell(double share)
{
    struct word word = { "?" };

    if (!isnan(share))
        FORMAT(word.text, "%.0f%%", 100 * share);
    return word;
}

struct service_label service_label_with_pid(const struct service *service)
{
    struct service_label label;

    FORMAT(label.text, "%s@%d", service->name, service->oldest_pid);
    return label;
}

struct service_label service_label(const struct service_scan *scan, size_t index)
{
    const struct service *service = &scan->service[index];
    struct service_label label;

    FORMAT(label.text, "%s", service->name);
    for (size_t i = 0; i < scan->count; i++)
        if (i != index && streq(scan->service[i].name, service->name))
            return service_label_with_pid(service);
    return label;
}

struct service_row service_row(const struct service *service, const struct service_advice *advice)
{
    struct memory_use use = service_use(service);
    struct service_row row = { { size_cell(service_bytes(service)),
                                 share_cell(service_huge_share(service)),
                                 size_cell(service->waste.bytes) } };

    if (advice->to_settle.count)
        FORMAT(row.cell[2].text, "%.30s+", size_cell(service->waste.bytes).text);
    FORMAT(row.cell[3].text, "%s", service->has_reasons ? reason_title(main_reason(&use)) : "?");
    FORMAT(row.cell[4].text, "%s", advice->change.title);
    return row;
}

void services_notes(struct text *notes, const struct advised_scan *advised)
{
    const struct service_scan *scan = advised->scan;

    if (scan->some_hidden)
        text_put(notes, HIDDEN_PROCESSES "\n");
    for (size_t i = 0; i < scan->count; i++) {
        const struct service *service = &scan->service[i];
        size_t earlier = 0, all = 0;

        if (advised->advice[i].to_settle.count)
            text_printf(notes,
                        "%s: its waste may be %s more, in zeroes that it may have touched on "
                        "purpose. Only a restart without THPs tells.\n",
                        service->name, show_bytes(service->waste.in_doubt).text);
        for (size_t j = 0; *service->missing && j < scan->count; j++) {
            all += streq(scan->service[j].missing, service->missing);
            earlier += j < i && streq(scan->service[j].missing, service->missing);
        }
        if (!all || earlier)
            continue;
        text_put(notes, service->name);
        if (all > 1)
            text_printf(notes, " and %zu more", all - 1);
        text_printf(notes, ": %s\n", service->missing);
    }
}

static struct text *add_line(struct service_lines *lines, const char *label)
{
    assert(lines->count < LENGTH(lines->line));
    lines->line[lines->count] = (struct service_line){ label };
    return &lines->line[lines->count++].text;
}

static void put_pids(struct text *line, const struct service_scan *scan,
                     const struct service *service)
{
    for (size_t i = 0; i < MIN(service->pid_count, MOST_PIDS); i++)
        text_printf(line, "%s%d", i ? ", " : "", scan->pids[service->first_pid + i]);
    if (service->pid_count > MOST_PIDS)
        text_printf(line, " and %zu more", service->pid_count - MOST_PIDS);
}

static void put_sizes(struct text *line, const struct service *service)
{
    for (size_t i = 0; i < service->sizes.count; i++) {
        const struct size_share *share = &service->sizes.share[i];

        text_printf(line, "%s%s in pages of %s", i ? ", " : "",
                    show_bytes(share->bytes.estimate).text,
                    show_bytes((double)share->page_size).text);
        if (share->bytes.upper - share->bytes.lower > 0.01 * service_bytes(service))
            text_printf(line, " (%s to %s)", show_bytes(share->bytes.lower).text,
                        show_bytes(share->bytes.upper).text);
    }
}

static void put_waste(struct text *line, const struct service *service)
{
    const double locked = service_use(service).locked, noticed = 0.01 * service_bytes(service);

    if (isnan(service->waste.bytes))
        return text_put(line, "not measured");
    text_printf(line, "%s, which it would give back without THPs.",
                show_bytes(service->waste.bytes).text);
    if (service->waste_in_split > noticed)
        text_printf(line, " Of that, %s came with THPs that have been split since.",
                    show_bytes(service->waste_in_split).text);
    if (service->waste.in_doubt > noticed)
        text_printf(line,
                    " Another %s are zeroes that it may have touched in advance. Then they are no "
                    "waste, and only a restart without THPs tells.",
                    show_bytes(service->waste.in_doubt).text);
    if (locked > noticed)
        text_printf(line, " %s of its memory is locked, and so resident on any page size.",
                    show_bytes(locked).text);
}

static void put_zeroes(struct text *line, const struct service *service)
{
    text_printf(line, "%s (%s to %s) of its largest THPs",
                share_cell(service->zero.estimate / service->huge).text,
                share_cell(service->zero.lower / service->huge).text,
                share_cell(service->zero.upper / service->huge).text);
}

static void put_guest(struct text *line, const struct guest_memory *guest)
{
    text_put(line, "KVM maps");
    for (size_t i = 0; i < GUEST_SIZES; i++)
        text_printf(line, "%s %s with pages of %s", i ? "," : "", show_bytes(guest->bytes[i]).text,
                    show_bytes((double)guest_page_sizes[i]).text);
}

static void put_text(struct text *line, const struct program_text *text)
{
    static const char *const obstacles[] = {
        [TEXT_TOO_SMALL] = "lies in mappings or edges that hold no whole huge page",
        [TEXT_MISALIGNED] = ("is loaded at an address that is not aligned to a huge page, as most "
                             "position-independent programs are"),
        [TEXT_FILE_CACHE] = "is aligned, but its filesystem has not cached it in huge pages",
    };

    text_printf(line, "%s of program text is resident, of %s mapped; %s of it is huge.",
                show_bytes(text->resident).text, show_bytes(text->mapped).text,
                show_bytes(text->huge).text);
    if (text->huge < text->resident)
        text_printf(line, " Most of the rest %s.", obstacles[program_text_obstacle(text)]);
}

struct service_lines service_lines(const struct service_scan *scan, const struct service *service)
{
    struct service_lines lines = { 0 };

    put_pids(add_line(&lines, "PIDs"), scan, service);
    if (*service->cgroup)
        text_put(add_line(&lines, "cgroup"), service->cgroup);
    text_put(add_line(&lines, "runtime"), service_runtime(service)->name);
    text_printf(add_line(&lines, "memory"), "%s anonymous, %s shared, %s hugetlb",
                size_cell(service->anon).text, size_cell(service->shared).text,
                size_cell(service->hugetlb).text);
    if (isnan(service->huge))
        text_put(add_line(&lines, "huge"), "not known");
    else
        text_printf(add_line(&lines, "huge"), "%s of its memory is on huge pages",
                    share_cell(service_huge_share(service)).text);
    if (service->sizes.count)
        put_sizes(add_line(&lines, "sizes"), service);
    if (service->guest.is_known)
        put_guest(add_line(&lines, "guest"), &service->guest);
    if (service->huge != 0 || service->waste.bytes + service->waste.in_doubt != 0)
        put_waste(add_line(&lines, "waste"), service);
    if (service->huge > 0 && !isnan(service->zero.estimate))
        put_zeroes(add_line(&lines, "zeroes"), service);
    if (service->has_mappings && service->text.mapped > 0)
        put_text(add_line(&lines, "text"), &service->text);
    if (*service->missing)
        text_put(add_line(&lines, "missing"), service->missing);
    return lines;
}

void service_lines_free(struct service_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++)
        text_free(&lines->line[i].text);
}

const char *service_steps_title(const struct service_advice *advice)
{
    if (advice->ends_waste)
        return "To end the waste";
    return advice->change.status == CHANGE_POSSIBLE ? "To give it huge pages" : "What you can try";
}
