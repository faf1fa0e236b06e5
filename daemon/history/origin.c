#include "daemon/history/origin.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <systemd/sd-id128.h>

/* The machine's own ID is confidential, and people pass these files on. */
#define APPLICATION_ID SD_ID128_MAKE(6b, 1e, 53, c0, 94, 7d, 4f, 2a, b3, 58, 0e, d1, 7c, 42, 9a, e5)

struct file_origin own_origin(int directory)
{
    struct file_origin origin = { 0 };
    char host[HOST_NAME_MAX + 1] = "";
    struct statx status;
    sd_id128_t machine;

    gethostname(host, sizeof host - 1);
    CLEAN_COPY(origin.host, host);
    if (sd_id128_get_machine_app_specific(APPLICATION_ID, &machine) >= 0)
        sd_id128_to_string(machine, origin.machine);
    if (statx(directory, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &status) == 0)
        FORMAT(origin.directory, "%llx-%llx-%x", status.stx_ino,
               (unsigned long long)status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
    return origin;
}

static bool agree(const char *a, const char *b)
{
    return *a && streq(a, b);
}

/* A pod has no machine ID, and clones of a VM share theirs. So that ID can only tell hosts apart.
 */
static bool is_same_host(const struct file_origin *a, const struct file_origin *b)
{
    if (*a->machine && *b->machine && !streq(a->machine, b->machine))
        return false;
    return streq(a->host, b->host) || agree(a->directory, b->directory);
}

/* A host that was renamed, and whose files were then moved, is linked to them in two steps. */
static void claim_files(struct day_files *files, const struct file_origin *origin)
{
    for (size_t i = 0; i < files->count; i++) {
        struct day_file *file = &files->file[i];
        struct file_origin link = file->origin;

        if (*file->fault || file->owner == FROM_THIS_HOST || !is_same_host(origin, &link))
            continue;
        file->owner = FROM_THIS_HOST;
        if (*origin->machine)
            FORMAT(link.machine, "%s", origin->machine);
        if (!streq(link.host, origin->host) || !streq(link.directory, origin->directory))
            claim_files(files, &link);
    }
}

static bool has_only_a_name(const struct day_file *file)
{
    return !*file->fault && file->size && !*file->origin.directory;
}

/* Whether that name occurs in any of the files from `first` up to `end`. */
static bool occurs(const struct day_files *files, const char *host, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        if (has_only_a_name(&files->file[i]) && streq(files->file[i].origin.host, host))
            return true;
    return false;
}

/* One host's names follow each other. Names that alternate, or share a day, are those of two. */
static void claim_earlier_names(struct day_files *files)
{
    size_t later = 0; /* the first file of the names that have been claimed */

    while (later < files->count &&
           (files->file[later].owner != FROM_THIS_HOST || !files->file[later].size))
        later++;
    for (size_t i = later; i--;) {
        struct day_file *file = &files->file[i];
        const struct day_file *next = later < files->count ? &files->file[later] : NULL;

        if (!has_only_a_name(file))
            continue;
        if (next && has_only_a_name(next) && !streq(next->origin.host, file->origin.host) &&
            (next->day == file->day || occurs(files, next->origin.host, 0, i)))
            return;
        if ((!next || !streq(next->origin.host, file->origin.host)) &&
            occurs(files, file->origin.host, later, files->count))
            return;
        file->owner = FROM_EARLIER_NAME;
        later = i;
    }
}

size_t day_files_find_owners(struct day_files *files, const struct file_origin *origin)
{
    size_t own = 0;

    /* A power cut can leave a new file empty. */
    for (size_t i = 0; i < files->count; i++)
        files->file[i].owner =
            *files->file[i].fault || files->file[i].size ? FROM_OTHER_HOST : FROM_THIS_HOST;
    claim_files(files, origin);
    claim_earlier_names(files);
    for (size_t i = 0; i < files->count; i++)
        own += files->file[i].owner == FROM_THIS_HOST && files->file[i].size;
    return own;
}
