/* The daemon's child that reads cgroups and processes. Its operands are the cgroups exported so
 * far. It sends {"failure"} for each collector that fails, then {"metric", "labels", "count" or
 * "real"} for each sample. Both ends are the same binary, so a metric goes by its number. */
#include "daemon/cli/command.h"
#include "daemon/serve/cgroups.h"
#include "lib/child.h"
#include "lib/json.h"
#include "lib/privileges.h"

static void send_failure(const char *collector, const char *cause)
{
    cJSON *message = check_alloc(cJSON_CreateObject());
    char failure[REASON_SIZE];

    FORMAT(failure, "collector %s failed: %s", collector, cause);
    json_string(message, "failure", failure);
    child_send(message);
}

static void send_sample(const struct snapshot *snapshot, const struct sample *sample)
{
    cJSON *message = check_alloc(cJSON_CreateObject()),
          *labels = cJSON_AddArrayToObject(message, "labels");

    json_count(message, "metric", sample->metric);
    for (size_t i = 0; metrics[sample->metric].keys[i]; i++)
        cJSON_AddItemToArray(labels, cJSON_CreateString(sample_label(snapshot, sample, i)));
    /* A count travels as a string, since cJSON reads numbers as doubles. */
    if (sample->is_real)
        json_real(message, "real", sample->real);
    else
        json_string(message, "count", show_count(sample->count).text);
    child_send(message);
}

int scan_command(const struct settings *settings)
{
    CLEANUP(snapshot_free) struct snapshot snapshot = { 0 };
    struct sources sources;
    struct root root;
    bool opened;

    child_enter("thpmon-scan", settings->process_largest ? KEEP_PTRACE : 0);
    opened = open_host(settings, &root, &sources);
    sources.on_change = send_failure;
    if (opened)
        scan_holders(settings, &sources, (const char *const *)settings->operands, &snapshot);
    root_close(&root);
    for (uint32_t i = 0; i < snapshot.count; i++)
        if (!snapshot.samples[i].withdrawn)
            send_sample(&snapshot, &snapshot.samples[i]);
    return opened ? EXIT_SUCCESS : EXIT_FAILURE;
}
