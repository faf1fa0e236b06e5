/* Saves the files that pass through a root, less what could be secret, as a tree to replay. */
#pragma once

#include "lib/list.h"
#include "probes/host/host.h"

struct capture {
    const char *directory;
    int fd, status;
    bool made_directory;
    struct list made; /* the paths of all that it created, in order */
    size_t files;
    char error[512];
};

/* Starts saving into a directory that is new or empty. Returns a negative errno with the cause in
 * `error`, and then needs no capture_end. */
int capture_begin(struct capture *capture, struct root *root, const char *directory);

/* Completes the manifest. If any file could not be saved, removes them all and fails as above. */
int capture_end(struct capture *capture, struct root *root, const struct host *host);
