/* What systemd would start a unit with. It comes from systemd itself, so it is right however the
 * unit's files are written. Only root may ask. */
#pragma once

#include "probes/services/environment.h"

struct unit_command {
    char prefix[8]; /* as ExecStart= has it before the path, without the @ */
    char *path;
    struct list arguments; /* the first is the name that the program gets */
};

/* Zero-initialised is unknown. It owns all its strings. */
struct unit_setup {
    bool is_known;
    bool has_own_root;       /* so the host's programs are not there */
    struct list environment; /* its Environment=, and then its EnvironmentFile= */
    struct unit_command *command;
    size_t command_count;
    char error[REASON_SIZE]; /* why it is not known */
};

/* `uid` is that of a user's manager, or empty for the system's. */
void unit_setup_read(struct unit_setup *unit, const char *name, const char *uid);
void unit_setup_free(struct unit_setup *unit);
