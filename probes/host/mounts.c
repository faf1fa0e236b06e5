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

/* "31 25 0:27 / /dev/shm rw,nosuid shared:4 - tmpfs tmpfs rw,huge=within_size" */
static int add_mount(void *data, char *line)
{
    struct tmpfs_mounts *mounts = data;
    struct tmpfs_mount mount = { .huge = "never" };
    const char *type = strstr(line, " - tmpfs "), *huge = type ? strstr(type, ",huge=") : NULL;
    char *field[5], *minor;
    unsigned major;

    for (size_t i = 0; i < LENGTH(field); i++)
        field[i] = strsep(&line, " ");
    if (!type || !line)
        return 0;
    major = (unsigned)strtoul(field[2], &minor, 10);
    mount.device = makedev(major, *minor ? (unsigned)strtoul(minor + 1, NULL, 10) : 0);
    copy_unescaped(mount.path, sizeof mount.path, field[4]);
    if (huge)
        sscanf(huge, ",huge=%23[a-z_]", mount.huge);
    if (!tmpfs_mounts_find(mounts, mount.device))
        *APPEND(mounts->mount, mounts->count) = mount;
    return 0;
}

int tmpfs_mounts_read(struct root *root, const char *directory, struct tmpfs_mounts *mounts)
{
    return root_read_lines(root, add_mount, mounts, "%s/mountinfo", directory);
}
