#include "probes/services/configuration.h"

#include "lib/parse.h"

#define MOST_READ MIB

/* "huge_pages = off", with or without the sign and quotes. The last one counts. */
static void note_huge_pages(const char *line, bool *tries_pool)
{
    static const char *const refusals[] = { "off", "no", "false", "0" };
    const char *value = line + strlen("huge_pages");

    if (strncasecmp(line, "huge_pages", strlen("huge_pages")) != 0 || !*value ||
        !strchr(" \t=", *value))
        return;
    value += strspn(value, " \t='");
    *tries_pool = true;
    for (size_t i = 0; i < LENGTH(refusals); i++)
        if (strncasecmp(value, refusals[i], strlen(refusals[i])) == 0)
            *tries_pool = false;
}

/* A server's processes run in its data directory. Its backends have no arguments of their own, and
 * files that it includes are not followed. */
static bool postgresql_tries_pool(struct root *root, pid_t pid, const struct list *arguments)
{
    char files[2][PATH_MAX / 4] = { "cwd/postgresql.conf", "cwd/postgresql.auto.conf" };
    bool tries_pool = true;

    for (size_t i = 0; i < arguments->count; i++)
        if (strstr(arguments->item[i], "config_file=/"))
            FORMAT(files[0], "root%s", strchr(arguments->item[i], '/'));
    for (size_t i = 0; i < LENGTH(files); i++)
        if (root_read_bytes(root, MOST_READ, "proc/%d/%s", pid, files[i]) == 0)
            for (char *rest = root->content.data, *line; (line = next_line(&rest));)
                note_huge_pages(line, &tries_pool);
    for (size_t i = 0; i < arguments->count; i++)
        note_huge_pages(strcasestr(arguments->item[i], "huge_pages") ?: "", &tries_pool);
    return tries_pool;
}

static void find_include_directory(struct root *root, pid_t pid, const struct list *arguments,
                                   struct own_configuration *found)
{
    static const char *const files[] = { "/etc/my.cnf", "/etc/mysql/my.cnf" };
    const char *directory;

    for (size_t i = 0; i < arguments->count; i++)
        if (skip_prefix(arguments->item[i], "--defaults-file") ||
            skip_prefix(arguments->item[i], "--no-defaults"))
            return;
    for (size_t i = 0; i < LENGTH(files); i++)
        if (root_read_bytes(root, MOST_READ, "proc/%d/root%s", pid, files[i]) == 0)
            for (char *rest = root->content.data, *line; (line = next_line(&rest));)
                if ((directory = skip_prefix(line, "!includedir /etc/")) &&
                    !strstr(directory, ".."))
                    FORMAT(found->include_directory, "/etc/%s", directory);
    for (char *end = strchr(found->include_directory, '\0');
         end > found->include_directory && end[-1] == '/';)
        *--end = '\0';
}

struct own_configuration own_configuration_read(struct root *root, pid_t pid,
                                                enum runtime_id runtime,
                                                const struct list *arguments)
{
    struct own_configuration found = { "" };

    if (runtime == RUNTIME_POSTGRESQL)
        found.tries_pool = postgresql_tries_pool(root, pid, arguments);
    else if (runtime_table[runtime].use_pool.line)
        find_include_directory(root, pid, arguments, &found);
    return found;
}
