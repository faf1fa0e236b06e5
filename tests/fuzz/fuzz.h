/* What the libFuzzer targets share. Each runs in a scratch directory of its own. */
#pragma once

#include "daemon/cli/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds)
{
    if (!holds)
        abort();
}

static inline void save_bytes(const char *path, const void *data, size_t size)
{
    CLEANUP(close_file) FILE *file = fopen(path, "we");

    if (file)
        fwrite(data, 1, size, file);
}

/* Runs a subcommand as main does, and returns its exit status. */
static inline int run_command(const char **arguments)
{
    const struct command *command = command_find(arguments[0]);
    CLEANUP(settings_free) struct settings settings;
    char error[REASON_SIZE];

    require(settings_load(&settings, command, (char **)arguments, error) == 0);
    return command_run(command, &settings);
}
#define RUN(...) run_command((const char *[]){ __VA_ARGS__, NULL })
