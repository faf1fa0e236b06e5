#include "daemon/cli/plan_directory.h"

#include <fcntl.h>

#include "daemon/render/plan.h"
#include "lib/hash.h"

/* Returns a descriptor, or -1 and leaves errno set. Only an empty directory can be removed. */
static int make_directory(const char *path)
{
    if (mkdir(path, S_IRWXU) < 0 &&
        (errno != EEXIST || rmdir(path) < 0 || mkdir(path, S_IRWXU) < 0))
        return -1;
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Each has the mode that it is to be installed with, so that a plain copy of etc/ is right. */
static bool write_file(int directory, const char *path, mode_t mode, const struct text *content)
{
    CLEANUP(free_pointer) char *parents = check_alloc(strdup(path));
    CLEANUP(close_file) FILE *file = NULL;
    int fd;

    for (char *slash = parents; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        if (mkdirat(directory, parents, 0755) < 0 && errno != EEXIST)
            return false;
    }
    fd = openat(directory, path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    file = fd < 0 ? NULL : check_alloc(fdopen(fd, "w"));
    return file && fputs(text_string(content), file) >= 0 && fflush(file) == 0;
}

static bool write_lasting_files(int directory, const struct lasting_files *files)
{
    for (const struct lasting_file *file = files->file; file < END_OF(files->file, files->count);
         file++)
        if (!write_file(directory, file->path + strlen("/"), file->is_secret ? 0600 : 0644,
                        &file->content))
            return false;
    return true;
}

static bool write_all(int directory, const struct host_plan *plan, const cJSON *document)
{
    CLEANUP(text_free) struct text apply = { 0 }, undo = { 0 }, page = { 0 }, json = { 0 };
    CLEANUP(lasting_files_free) struct lasting_files of_host = { 0 };
    char id[20];

    json_render(&json, check_alloc(cJSON_Duplicate(document, true)), true);
    FORMAT(id, "%016llx", (unsigned long long)hash_bytes(0, json.data, json.length));
    plan_apply_script(&apply, plan, id);
    plan_undo_script(&undo, plan, id);
    plan_html(&page, document);
    plan_host_files(plan, &of_host);
    FOR_EACH_PLANNED (planned, plan)
        if (!write_lasting_files(directory, &planned->files))
            return false;
    return write_lasting_files(directory, &of_host) &&
           write_file(directory, "undo.sh", 0700, &undo) &&
           write_file(directory, "apply.sh", 0700, &apply) &&
           write_file(directory, "plan.html", 0600, &page) &&
           write_file(directory, "plan.json", 0600, &json);
}

bool plan_write_directory(const char *path, const struct host_plan *plan, const cJSON *document,
                          char error[REASON_SIZE])
{
    const mode_t mask = umask(022);
    CLEANUP(close_fd) int directory = make_directory(path);
    const bool is_written = directory >= 0 && write_all(directory, plan, document);

    if (!is_written && directory < 0 && (errno == ENOTEMPTY || errno == ENOTDIR || errno == EINVAL))
        set_error(error, "%.200s: exists already; name a new directory", path);
    else if (!is_written)
        set_error(error, "%.200s: %s", path, strerror(errno));
    umask(mask);
    return is_written;
}
