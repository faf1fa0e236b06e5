#include "probes/host/thp_modes.h"

static int read_mode_in(struct root *root, const char *directory, const char *name,
                        struct thp_mode *mode)
{
    *mode = (struct thp_mode){ 0 };
    FORMAT(mode->file, "/%.100s/%s", directory, name);
    return root_read_mode(root, ROOT_ONCE, mode->mode, "%s", mode->file + 1);
}

int thp_mode_read(struct root *root, uint64_t page_size, const char *name, struct thp_mode *mode)
{
    const char *directory = thp_directory(root);
    int r = read_mode_in(root, size_directory(directory, page_size).path, name, mode);

    return r == 0 && !streq(mode->mode, "inherit") ? 0 : read_mode_in(root, directory, name, mode);
}

enum thp_grant thp_grant(const char *mode)
{
    if (streq(mode, "madvise") || streq(mode, "advise"))
        return GRANT_ON_REQUEST;
    return !*mode || streq(mode, "never") || streq(mode, "deny") ? GRANT_NONE : GRANT_ALWAYS;
}

static void read_pool(struct root *root, struct thp_modes *modes)
{
    char *meminfo;

    if (root_read(root, ROOT_ONCE, &meminfo, "proc/meminfo") < 0)
        return;
    modes->pool_page_size = find_real(meminfo, "Hugepagesize");
    modes->pool_pages =
        find_real(meminfo, "HugePages_Total") - or_zero(find_real(meminfo, "HugePages_Surp"));
    modes->pool_idle_pages =
        find_real(meminfo, "HugePages_Free") - or_zero(find_real(meminfo, "HugePages_Rsvd"));
}

struct thp_modes thp_modes_read(struct root *root)
{
    const char *directory = thp_directory(root);
    struct thp_modes modes = { (uint64_t)getpagesize(), .pool_page_size = NAN, .pool_pages = NAN,
                               .pool_idle_pages = NAN };
    struct page_sizes sizes;

    read_pool(root, &modes);
    if (read_mode_in(root, directory, "enabled", &modes.top) < 0)
        return modes;
    /* Before Linux 4.10 the size is not told: it is what one page table maps. */
    if (root_read_count(root, ROOT_ONCE, &modes.thp_size, "%s/hpage_pmd_size", directory) < 0)
        modes.thp_size = modes.page_size / sizeof(uint64_t) * modes.page_size;
    read_mode_in(root, directory, "shmem_enabled", &modes.top_shmem);
    thp_mode_read(root, modes.thp_size, "enabled", &modes.anon);
    thp_mode_read(root, modes.thp_size, "shmem_enabled", &modes.shmem);
    if (streq(modes.top_shmem.mode, "deny"))
        modes.shmem = modes.top_shmem;
    host_page_sizes(root, ROOT_ONCE, directory, &sizes);
    for (size_t i = 0; i < sizes.count && sizes.bytes[i] < modes.thp_size; i++) {
        struct thp_mode mode;

        if (root_read_mode(root, ROOT_ONCE, mode.mode, "%s/enabled",
                           size_directory(directory, sizes.bytes[i]).path) == 0 &&
            thp_grant(streq(mode.mode, "inherit") ? modes.top.mode : mode.mode))
            modes.small_size = sizes.bytes[i];
    }
    return modes;
}
