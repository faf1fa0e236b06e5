/* The THP policy: the settings in /sys/kernel/mm/transparent_hugepage that decide which memory gets
 * THPs. A mode is the kernel's word, such as "madvise", and is empty if it could not be read. */
#pragma once

#include "probes/host/host.h"

/* The files of one hugepages-NkB directory. */
struct thp_size_modes {
    uint64_t page_size;
    char enabled[MODE_SIZE], shmem[MODE_SIZE];
};

struct thp_modes_by_size {
    struct thp_size_modes size[MAX_PAGE_SIZES]; /* smallest first; none before Linux 6.8 */
    size_t count;
};

/* It holds no pointers, so that a child can send it. */
struct thp_policy {
    char directory[48]; /* as thp_directory gives it, so without a leading slash */
    char enabled[MODE_SIZE], defrag[MODE_SIZE], shmem[MODE_SIZE];
    bool can_defer; /* "defer" is among the choices of defrag */
    double use_zero_page, shrink_underused;
    struct thp_modes_by_size by_size;
};
#define UNKNOWN_THP_POLICY                                                                         \
    {                                                                                              \
        THP_DIRECTORY, .use_zero_page = NAN, .shrink_underused = NAN                               \
    }

/* All that can be read. What cannot stays unknown. */
struct thp_policy thp_policy_read(struct root *root);

/* Its two parts, for a caller that reads them again and again: the root keeps the files open. Each
 * returns the first failure as a negative errno, with the cause in root->error. Only `enabled` must
 * exist. */
int thp_policy_read_top(struct root *root, struct thp_policy *policy);
int thp_policy_read_sizes(struct root *root, struct thp_modes_by_size *modes);

/* Calls `visit` for each setting that is known. `name` is its file's path within the directory. */
typedef void thp_setting_fn(void *data, const char *name, const char *value);
void thp_policy_visit(const struct thp_policy *policy, thp_setting_fn *visit, void *data);

/* The modes of that size, which are empty if it has none of its own. */
const struct thp_size_modes *thp_size_modes(const struct thp_policy *policy, uint64_t page_size);

/* A mode that is in force, and the file that sets it. */
struct thp_mode {
    char mode[MODE_SIZE];
    char file[128]; /* with a leading slash */
};

/* The mode for THPs of one size, in anonymous memory and in shared memory: the size's own, unless
 * that inherits. */
#define TOP_LEVEL 0 /* in place of a size */
struct thp_mode thp_anon_mode(const struct thp_policy *policy, uint64_t page_size);
struct thp_mode thp_shmem_mode(const struct thp_policy *policy, uint64_t page_size);

/* What a mode of anonymous memory, of shared memory or of a tmpfs gives a mapping. */
enum thp_grant {
    GRANT_NONE,
    GRANT_ON_REQUEST,
    GRANT_ALWAYS
};
enum thp_grant thp_grant(const char *mode);

/* Whether some mapping gets THPs under the first mode, and none under the second. */
bool thp_grants_more(const char *mode, const char *other);

/* Whether `defrag` lets some THP faults wait for compaction. It may if it is not known. */
static inline bool thp_faults_wait(const struct thp_policy *policy)
{
    return !streq(policy->defrag, "defer") && !streq(policy->defrag, "never");
}
