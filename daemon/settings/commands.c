#include "daemon/settings/commands.h"

const struct command commands[] = {
#define COMMAND(bit, name, ...) { #name, bit, __VA_ARGS__ },
#include "daemon/settings/commands.def"
};

const struct command *command_find(const char *name)
{
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        if (streq(commands[i].name, name))
            return &commands[i];
    return NULL;
}
