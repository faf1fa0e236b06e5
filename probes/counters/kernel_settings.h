/* The kernel's settings that bear on huge pages, as one list: the THP policy, the sizes of the
 * hugetlb pools, khugepaged's settings and some sysctls. */
#pragma once

#include "probes/facts/facts.h"

struct kernel_setting {
    /* As history and diff show it. One that has a metric has that metric's name and unit. */
    const char *name, *value;

    /* As it is written: to /DIRECTORY/FILE, in the kernel's unit. */
    const char *directory, *file, *content;
};

/* Calls `visit` for each one that the facts have. */
typedef void kernel_setting_fn(void *data, const struct kernel_setting *setting);
void kernel_settings_visit(const struct facts *facts, kernel_setting_fn *visit, void *data);

/* What the file with that absolute path holds. Empty if the facts do not have it. */
struct word kernel_setting_content(const struct facts *facts, const char *path);
