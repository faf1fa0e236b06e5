/* A root that replays files which the test writes. */
#pragma once

#include <ftw.h>

#include "probes/host/root.h"
#include "tests/unit/unit.h"

struct made_root {
    char directory[32];
    struct root root;
};

static inline void made_root_write(const struct made_root *made, const char *name,
                                   const char *content, size_t length)
{
    CLEANUP(close_file) FILE *file = NULL;
    char path[ROOT_PATH_SIZE];

    FORMAT(path, "%s/%s", made->directory, name);
    for (char *slash = path + 1; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    file = check_alloc(fopen(path, "we"));
    assert_int_equal(fwrite(content, 1, length, file), length);
}

static inline void made_root_put(const struct made_root *made, const char *name, const char *text)
{
    made_root_write(made, name, text, strlen(text));
}

static inline void made_root_create(struct made_root *made)
{
    FORMAT(made->directory, "/tmp/thpmon-test-XXXXXX");
    assert_non_null(mkdtemp(made->directory));
    made_root_put(made, "proc/vmstat", "");
    assert_int_equal(root_open_replay(&made->root, made->directory), 0);
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static inline void made_root_remove(struct made_root *made)
{
    root_close(&made->root);
    nftw(made->directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
