#include <sys/stat.h>

#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/history/policy.h"
#include "daemon/render/results.h"
#include "lib/json.h"
#include "lib/log.h"

static bool is_directory(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static void add_machine(cJSON *found, const struct facts *facts)
{
    const struct boot_options *boot = &facts->boot;
    char key[64];

    json_string(found, "kernel", facts->host.kernel);
    json_string(found, "cpu_model", facts->host.cpu_model);
    json_string(found, "memory",
                isnan(facts->memory.total) ? "" : show_bytes(facts->memory.total).text);
    json_string(found, "numa_nodes", facts->nodes.count ? show_count(facts->nodes.count).text : "");
    json_string(found, "huge_page_size",
                facts->host.thp_size ? show_bytes((double)facts->host.thp_size).text : "");
    json_string(found, "boot.transparent_hugepage", boot->thp_mode);
    for (size_t i = 0; i < boot->pool_count; i++) {
        FORMAT(key, "boot.hugepages-%skB", show_count(boot->pool[i].page_size / KIB).text);
        json_string(found, key, show_count(boot->pool[i].pages).text);
    }
}

/* A capture is a saved result with settings and no runs. */
static bool load_capture(struct settings settings, char *path, struct saved *saved)
{
    static const enum source_id of_settings[] = { SOURCE_thp, SOURCE_khugepaged, SOURCE_hugetlb,
                                                  SOURCE_sysctl };
    CLEANUP(root_close) struct root root;
    CLEANUP(sources_free) struct sources sources;
    struct policy_watch policy = { 0 };

    settings.root = path;
    if (!open_host(&settings, &root, &sources))
        return false;
    sources_read(&sources, ON_LOOP, READ_AFRESH);
    for (size_t i = 0; i < LENGTH(of_settings); i++)
        if (*sources.state[of_settings[i]].cause)
            log_message(LOG_WARNING, "%s: some settings are unknown, and show as (none): %s", path,
                        sources.state[of_settings[i]].cause);
    policy_compare(&policy, &sources.facts, NULL, NULL);
    saved->path = path;
    saved->settings = check_alloc(cJSON_CreateObject());
    add_machine(saved->settings, &sources.facts);
    for (size_t i = 0; i < policy.count; i++)
        json_string(saved->settings, policy.known[i].setting, policy.known[i].to);
    free(policy.known);
    return policy.count || log_error(0, "%s: no huge page setting can be read in it", path);
}

static int diff_captures(const struct settings *settings, struct saved saved[COMPARED_FILES])
{
    CLEANUP(text_free) struct text text = { 0 };
    const struct changes changes = { .saved = saved };

    for (int which = 0; which < COMPARED_FILES; which++)
        if (!load_capture(*settings, settings->operands[which], &saved[which]))
            return EXIT_FAILURE;
    if (settings->json)
        json_render(&text, changes_json(&changes), true);
    else
        changes_text(&text, &changes);
    return print_text(&text);
}

static int diff(const struct settings *settings, struct saved saved[COMPARED_FILES])
{
    CLEANUP(changes_free) struct changes changes = { 0 };
    CLEANUP(text_free) struct text text = { 0 };
    char error[REASON_SIZE];

    for (int which = 0; which < COMPARED_FILES; which++) {
        const char *path = settings->operands[which];

        if (!saved_load(&saved[which], path, error))
            return log_error(EXIT_FAILURE, "%s", error);
        if (saved[which].mixed)
            log_message(LOG_WARNING,
                        "%s: its runs had different settings; those of the first are compared",
                        path);
    }
    if (!changes_find(&changes, saved, error))
        return log_error(EXIT_FAILURE, "%s", error);
    if (settings->json)
        json_render(&text, changes_json(&changes), true);
    else
        changes_text(&text, &changes);
    return print_text(&text);
}

int diff_command(const struct settings *settings)
{
    struct saved saved[COMPARED_FILES] = { 0 };
    bool captures;
    int status;

    if (settings->operand_count != COMPARED_FILES)
        return log_error(EXIT_USAGE, "diff needs two files: thpmon diff BEFORE.json AFTER.json");
    captures = is_directory(settings->operands[BEFORE]);
    if (captures != is_directory(settings->operands[AFTER]))
        return log_error(EXIT_FAILURE, "%s is a directory, as a capture is, and %s is not",
                         settings->operands[!captures], settings->operands[captures]);
    status = captures ? diff_captures(settings, saved) : diff(settings, saved);
    saved_free(&saved[BEFORE]);
    saved_free(&saved[AFTER]);
    return status;
}
