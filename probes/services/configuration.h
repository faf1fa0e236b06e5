/* The little that a plan must know of a database's own configuration files. */
#pragma once

#include "lib/list.h"
#include "probes/host/root.h"
#include "probes/process/runtimes.h"

struct own_configuration {
    char include_directory[256]; /* from which MySQL or MariaDB reads further files; or empty */
    bool tries_pool;             /* PostgreSQL does, unless huge_pages is off */
};

struct own_configuration own_configuration_read(struct root *root, pid_t pid,
                                                enum runtime_id runtime,
                                                const struct list *arguments);
