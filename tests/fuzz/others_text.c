/* Text that others write: a unit's environment file, a pod's log link, and the kernel's log.
 * The first byte chooses. */
#include "probes/cgroup/pods.h"
#include "probes/scans/allocation_log.h"
#include "probes/scans/oom_log.h"
#include "probes/services/environment.h"
#include "tests/fuzz/fuzz.h"

static void read_environment_file(const char *text)
{
    CLEANUP(list_free_items) struct list parsed = { 0 }, again = { 0 };
    CLEANUP(text_free) struct text line = { 0 };

    environment_file_parse(text, &parsed);
    environment_file_put(&line, "NAME", text);
    environment_file_parse(text_string(&line), &again);
    require(again.count == 1 && streq(environment_value(&again, "NAME"), text));
}

static void read_pod_link(char *text)
{
    char *target = strchrnul(text, '\n');
    struct pod_container container;

    if (*target)
        *target++ = '\0';
    if (!pod_link_parse(text, target, &container))
        return;
    require(pod_names_are_valid(&container.names));
    require(skip_prefix(container.names.pod, pod_workload(container.names.pod).name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(free_pointer) char *text = check_alloc(strndup((const char *)data, size));
    CLEANUP(text_free) struct text records = { 0 };

    if (*text == 'e')
        read_environment_file(text + 1);
    else if (*text == 'p')
        read_pod_link(text + 1);
    else if (*text == 'o')
        oom_log_parse(text + 1, &records);
    else if (*text == 'a')
        allocation_log_parse(text + 1, &records);
    return 0;
}
