#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/render/results.h"
#include "lib/json.h"
#include "lib/log.h"

static int diff(const struct settings *settings, struct saved saved[SIDES])
{
    CLEANUP(changes_free) struct changes changes = { 0 };
    CLEANUP(text_free) struct text text = { 0 };
    char error[REASON_SIZE];

    for (int side = 0; side < SIDES; side++) {
        const char *path = settings->operands[side];

        if (!saved_load(&saved[side], path, error))
            return log_error(EXIT_FAILURE, "%s", error);
        if (saved[side].mixed)
            log_message(LOG_WARNING,
                        "%s: its runs had different settings; those of the first are compared",
                        path);
    }
    if (!changes_find(&changes, saved, error))
        return log_error(EXIT_FAILURE, "%s", error);
    if (settings->json)
        json_render(&text, changes_json(&changes), true);
    else
        changes_text(&text, &changes);
    return print_text(&text);
}

int diff_command(const struct settings *settings)
{
    struct saved saved[SIDES] = { 0 };
    int status;

    if (settings->operand_count != SIDES)
        return log_error(EXIT_USAGE, "diff needs two files: thpmon diff BEFORE.json AFTER.json");
    status = diff(settings, saved);
    saved_free(&saved[BEFORE]);
    saved_free(&saved[AFTER]);
    return status;
}
