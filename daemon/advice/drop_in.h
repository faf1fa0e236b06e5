/* The files that make a systemd unit start its service differently. */
#pragma once

#include "daemon/advice/change.h"
#include "probes/cgroup/identity.h"

/* Zero-initialised is empty. */
struct lasting_files {
    struct lasting_file {
        char *path; /* from the root, or from "~/" for a user's unit */
        struct text content;
        bool is_secret; /* so only root may read it */
    } * file;
    size_t count;
};

/* Adds an empty file, which lasts until the next is added. */
struct lasting_file *lasting_files_add(struct lasting_files *files, const char *format, ...)
    PRINTF(2, 3);
void lasting_files_free(struct lasting_files *files);

/* "/etc/systemd/system/db.service.d/zz-thpmon-NAME.ENDING". Of several drop-ins, the last by name
 * counts. Free it. */
char *drop_in_path(const struct cgroup_owner *owner, const char *name, const char *ending);

/* One name for giving and for taking huge pages, so that a later change replaces an earlier one. */
#define DROP_IN_NAME "huge-pages"

/* Appends the lines for the variables to a drop-in. One that has a value goes, with that value,
 * into a file of its own: systemd lets any EnvironmentFile= outrank Environment=, and shows the
 * latter to every user. `setup` may be NULL. */
void drop_in_put_variables(struct text *drop_in, struct text *environment_file,
                           const struct cgroup_owner *owner, const struct startup_change *startup,
                           const struct service_setup *setup);

/* Appends the lines that replace a unit's commands by the same under thpmon nothp, or with more
 * arguments, which may be NULL. */
void drop_in_put_commands(struct text *drop_in, const struct unit_setup *unit, bool disables_thp,
                          const char *const *more_arguments);

/* This program's own path. Free it. */
char *own_path(void);
