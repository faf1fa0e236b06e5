#include "probes/compare/output.h"

void line_reader_flush(struct line_reader *output)
{
    size_t kept = MIN(output->length, sizeof output->last - 1);

    output->line[output->length] = '\0';
    if (strspn(output->line, " \t") < output->length) {
        *(char *)mempcpy(output->last, output->line, kept) = '\0';
        for (size_t i = 0; i < output->figure_count; i++)
            metric_match_line(&output->figure[i].pattern, output->line, &output->match[i]);
    }
    output->length = 0;
}

void line_reader_add(struct line_reader *output, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] == '\n' || bytes[i] == '\r')
            line_reader_flush(output);
        else if (output->length < LONGEST_LINE)
            output->line[output->length++] = bytes[i] ?: ' ';
    }
}
