#include "daemon/render/report_text.h"

#include <ctype.h>

#include "daemon/render/status.h"
#include "daemon/render/steps.h"
#include "daemon/render/text/table.h"

static void add_capitals(struct text *text, enum tint tint, bool colour, const char *name)
{
    struct word word;

    FORMAT(word.text, "%s", name);
    for (char *at = word.text; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    text_tinted(text, tint, colour, word.text);
}

/* Ends a line that has `used` columns. The clauses that do not fit go below it. */
static void end_heading(struct text *text, const char *separator, const char *clauses, size_t used)
{
    size_t fitting = 0;

    for (const char *end = clauses; *end;) {
        end = strstr(end + 1, separator) ?: strchr(end, '\0');
        if (used + strlen(", ") + (size_t)(end - clauses) <= FOLD_WIDTH)
            fitting = (size_t)(end - clauses);
    }
    text_printf(text, "%s%.*s\n", fitting ? ", " : "", (int)fitting, clauses);
    if (clauses[fitting])
        text_fold(text, "  ", clauses + (fitting ? fitting + strlen(separator) : 0));
}

static void add_finding(struct text *text, const struct finding *finding, bool colour)
{
    static const enum tint tints[] = { PLAIN, BOLD, WARN, BAD };
    CLEANUP(text_free) struct text line = { 0 };

    text_put(text, "\n");
    add_capitals(text, tints[finding->severity], colour, severity_names[finding->severity]);
    text_put(text, " ");
    text_tinted(text, BOLD, colour, finding->id);
    put_standing(&line, finding);
    end_heading(text, ", ", text_string(&line),
                strlen(severity_names[finding->severity]) + 1 + strlen(finding->id));
    line.length = 0;
    if (finding->subject.kind != SUBJECT_HOST)
        text_fold(text,
                  finding->subject.kind == SUBJECT_NODE                    ? "  Node: "
                  : *cgroup_identify(finding->subject.name).kubernetes.pod ? "  Pod: "
                                                                           : "  Cgroup: ",
                  cgroup_title(finding->subject.name).text);
    text_printf(&line, "%s.", finding->summary);
    if (finding->subject.kind != SUBJECT_CGROUP && finding->cgroup &&
        !strstr(finding->summary, cgroup_title(finding->cgroup).text))
        text_printf(&line, " Cgroup: %s", cgroup_title(finding->cgroup).text);
    text_fold(text, "  ", line.data);
    line.length = 0;
    put_evidence(&line, finding);
    if (line.length)
        text_fold(text, "  Evidence: ", line.data);
    steps_text(text, &finding->steps);
}

static void add_applied(struct text *text, const struct report *report, bool colour)
{
    for (size_t i = 0; i < report->applied_count; i++) {
        const struct applied_remedy *applied = &report->applied[i];
        char sentence[REASON_SIZE];

        if (is_among_steps(report, applied->undo))
            continue;
        text_put(text, "\n");
        text_tinted(text, BOLD, colour, "Applied");
        text_printf(text, " for %s\n", applied->id);
        FORMAT(sentence, "%s was %s, and is now %s.", applied->file, applied->first,
               applied->now.text);
        text_fold(text, "  ", sentence);
        undo_text(text, applied->undo);
    }
}

static void add_sections(struct text *text, const struct report *report, enum section first,
                         enum section last, bool colour)
{
    enum section open = SECTION_COUNT;

    for (size_t i = 0; i < report->line_count; i++) {
        const struct status_line *line = &report->line[i];
        char label[24], start[32];

        if (line->section < first || line->section > last)
            continue;
        if (line->section != open) {
            text_put(text, open == SECTION_COUNT ? "\n" : "");
            text_tinted(text, BOLD, colour, section_titles[line->section]);
            text_put(text,
                     line->section == SECTION_COST && report->since_boot ? " since boot\n" : "\n");
        }
        open = line->section;
        CLEAN_COPY(label, line->label);
        FORMAT(start, "  %-10s  ", label);
        text_fold(text, start, line->text);
    }
}

void report_text(struct text *text, const struct report *report, bool colour)
{
    static const enum tint tints[] = { GOOD, WARN, BAD, BOLD };
    const char *verdict = health_names[report->verdict];

    text_put(text, "Verdict: ");
    text_tinted(text, tints[report->verdict], colour, verdict);
    end_heading(text, "; ", report->headline, strlen("Verdict: ") + strlen(verdict));
    add_sections(text, report, SECTION_POLICY, SECTION_PAYERS, colour);
    for (size_t i = 0; i < report->finding_count; i++)
        add_finding(text, &report->finding[i], colour);
    add_applied(text, report, colour);
    add_sections(text, report, SECTION_UNOBSERVED, SECTION_UNOBSERVED, colour);
}
