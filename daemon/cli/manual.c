/* The build's helper: prints one generated document. */
#include "daemon/cli/manual/manual.h"

#include "daemon/cli/output.h"
#include "lib/log.h"

static const struct {
    const char *file;
    void (*write)(struct text *text);
} documents[] = {
    { "thpmon.1", man_program },        { "thpmon.conf.5", man_configuration },
    { "thpmon", bash_completion },      { "metrics.md", markdown_metrics },
    { "options.md", markdown_options },
};

int manual_command(const struct settings *settings)
{
    CLEANUP(text_free) struct text text = { 0 };

    for (size_t i = 0; i < LENGTH(documents); i++) {
        if (settings->operand_count == 1 && streq(documents[i].file, settings->operands[0])) {
            documents[i].write(&text);
            return print_text(&text);
        }
    }
    for (size_t i = 0; i < LENGTH(documents); i++)
        text_printf(&text, " %s", documents[i].file);
    return log_error(EXIT_USAGE, "name one of these files:%s", text.data);
}
