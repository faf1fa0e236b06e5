#include "probes/host/mounts.h"

#include <sys/sysmacros.h>

const struct tmpfs_mount *tmpfs_mounts_find(const struct tmpfs_mounts *mounts, dev_t device)
{
    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->mount[i].device == device)
            return &mounts->mount[i];
    return NULL;
}

/* The kernel writes a blank, a newline and a backslash as three octal digits. */
static void copy_unescaped(char *to, size_t size, const char *from)
{
    for (; *from && size > 1; size--) {
        bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;

        *to++ = (char)(is_escape ? (from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7) : *from);
        from += is_escape ? 4 : 1;
    }
    *to = '\0';
}

struct mount_line {
    dev_t device;
    char path[PATH_MAX];
    const char *type_and_options; /* "tmpfs tmpfs rw,huge=within_size" */
};

/* "31 25 0:27 / /dev/shm rw,nosuid shared:4 - tmpfs tmpfs rw,huge=within_size" */
static bool parse_mount(char *line, struct mount_line *mount)
{
    const char *separator = strstr(line, " - ");
    char *field[5], *minor;
    unsigned major;

    for (size_t i = 0; i < LENGTH(field); i++)
        field[i] = strsep(&line, " ");
    if (!separator || !line || separator < line)
        return false;
    major = (unsigned)strtoul(field[2], &minor, 10);
    mount->device = makedev(major, *minor ? (unsigned)strtoul(minor + 1, NULL, 10) : 0);
    copy_unescaped(mount->path, sizeof mount->path, field[4]);
    mount->type_and_options = separator + strlen(" - ");
    return true;
}

static int add_mount(struct tmpfs_mounts *mounts, char *line, const char *type)
{
    struct tmpfs_mount mount = { .huge = "never" };
    struct mount_line parsed;
    const char *huge;

    if (!parse_mount(line, &parsed) || !skip_prefix(parsed.type_and_options, type))
        return 0;
    mount.device = parsed.device;
    FORMAT(mount.path, "%.*s", (int)sizeof mount.path - 1, parsed.path);
    huge = strstr(parsed.type_and_options, ",huge=");
    if (huge)
        sscanf(huge, ",huge=%23[a-z_]", mount.huge);
    if (!tmpfs_mounts_find(mounts, mount.device))
        *APPEND(mounts->mount, mounts->count) = mount;
    return 0;
}

static int add_tmpfs(void *mounts, char *line)
{
    return add_mount(mounts, line, "tmpfs ");
}

static int add_hugetlbfs(void *mounts, char *line)
{
    return add_mount(mounts, line, "hugetlbfs ");
}

int hugetlbfs_mounts_read(struct root *root, struct tmpfs_mounts *mounts)
{
    return root_read_lines(root, add_hugetlbfs, mounts, "proc/self/mountinfo");
}

int tmpfs_mounts_read(struct root *root, const char *directory, struct tmpfs_mounts *mounts)
{
    return root_read_lines(root, add_tmpfs, mounts, "%s/mountinfo", directory);
}

static bool has_local_type(const struct mount_line *mount)
{
    static const char *const types[] = { "ext2 ",      "ext3 ",    "ext4 ",     "xfs ",
                                         "btrfs ",     "f2fs ",    "zfs ",      "bcachefs ",
                                         "squashfs ",  "erofs ",   "overlay ",  "tmpfs ",
                                         "ramfs ",     "rootfs ",  "devtmpfs ", "sysfs ",
                                         "hugetlbfs ", "virtiofs " };

    for (size_t i = 0; i < LENGTH(types); i++)
        if (skip_prefix(mount->type_and_options, types[i]))
            return true;

    /* Like a virtual disk, such a share is served by the hypervisor. */
    return skip_prefix(mount->type_and_options, "9p ") &&
           strstr(mount->type_and_options, "trans=virtio");
}

/* The two searches end at the first line that decides. */
enum {
    UNDECIDED,
    FOUND_LOCAL,
    FOUND_FOREIGN
};

static int find_device(void *device, char *line)
{
    struct mount_line mount;

    if (!parse_mount(line, &mount) || mount.device != *(dev_t *)device)
        return UNDECIDED;
    return has_local_type(&mount) ? FOUND_LOCAL : FOUND_FOREIGN;
}

bool device_is_local(struct root *root, const char *directory, dev_t device)
{
    int found = root_read_lines(root, find_device, &device, "%s/mountinfo", directory);

    /* Before Linux 6.8 a mapping shows the device beneath an overlay, which a container's own list
     * lacks. */
    if (found == UNDECIDED)
        found = root_read_lines(root, find_device, &device, "proc/self/mountinfo");
    /* NFS, FUSE and their like have no block device, so a major number of 0. */
    return found == FOUND_LOCAL || (found == UNDECIDED && major(device) != 0);
}

static int find_foreign_on_path(void *path, char *line)
{
    struct mount_line mount;
    const char *rest;

    /* We run from "/", so it answers, whatever it is. */
    if (!parse_mount(line, &mount) || streq(mount.path, "/") || has_local_type(&mount))
        return UNDECIDED;
    rest = skip_prefix(path, mount.path);
    return rest && (!*rest || *rest == '/') ? FOUND_FOREIGN : UNDECIDED;
}

bool path_is_local(struct root *root, const char *path)
{
    return root_read_lines(root, find_foreign_on_path, (void *)path, "proc/self/mountinfo") ==
           UNDECIDED;
}
