#include "daemon/advice/service_steps.h"

#include "daemon/advice/pool_steps.h"
#include "daemon/advice/reach.h"

struct advised_service service_in_scan(const struct service_scan *scan,
                                       const struct service *service)
{
    return (struct advised_service){ service, &scan->paging, service_setup_of(scan, service),
                                     scan };
}

void advise_setting(struct steps *steps, const struct host_setting *setting, const char *remarks)
{
    CLEANUP(text_free) struct text action = { 0 };

    text_printf(&action, "%s.%s This lasts until the next boot:", setting->purpose, remarks);
    advise_word(steps, action.data, setting->file, setting->to, setting->from);
}

static void advise_setting_for(struct steps *steps, const struct advised_service *advised,
                               const struct host_setting *setting)
{
    CLEANUP(text_free) struct text reached = { 0 };

    put_reached(&reached, setting, advised->others, advised->service);
    advise_setting(steps, setting, text_string(&reached));
}

/* `service` sees the mount, or is NULL if the host does. */
static void advise_remount(struct steps *steps, const char *action, const struct tmpfs_mount *mount,
                           const char *wanted, const struct service *service)
{
    CLEANUP(text_free) struct text command = { 0 }, undo = { 0 };
    struct text *const lines[] = { &command, &undo };
    const char *const modes[] = { wanted, mount->huge };

    for (size_t i = 0; i < LENGTH(lines); i++) {
        if (service && owner_is_isolated(cgroup_owner(service->cgroup).kind))
            text_printf(lines[i], "nsenter --target %d --mount ", service->largest_pid);
        text_printf(lines[i], "mount -o remount,huge=%s ", modes[i]);
        text_shell_word(lines[i], mount->path);
    }
    advise(steps, action, command.data, undo.data);
}

static bool is_in_its_unit(const struct advised_service *advised,
                           const struct startup_change *startup)
{
    const struct variable *variable = startup->variable;

    return advised->setup && variable->name &&
           variable_has_option(
               variable, environment_value(&advised->setup->unit.environment, variable->name));
}

static void advise_switch(struct steps *steps, const struct advised_service *advised,
                          const struct service_change *change)
{
    const struct service *service = advised->service;
    const struct runtime *runtime = service_runtime(service);
    const struct startup_change *startup = &change->startup;
    const struct startup_target target = { service->cgroup, service->comm, &service->switches,
                                           advised->setup };
    CLEANUP(free_pointer) char *restart = restart_phrase(service->cgroup);
    char action[REASON_SIZE];

    if (is_in_its_unit(advised, startup))
        return advise_in_words(steps,
                               "Its unit has %s in %s already, so %s. If it has been restarted since "
                               "that was set, the switch has had no effect. %s",
                               startup->variable->option, startup->variable->name, restart,
                               startup->is_opt_out ? "" : runtime->if_no_effect ?: "");
    if (startup->disables_thp)
        FORMAT(action, "Take THPs from this program alone");
    else if (change->pool_pages > 0)
        FORMAT(action, "Have %s take its heap from the pool", runtime->title);
    else
        FORMAT(action, "Have %s %s THPs", runtime->title,
               startup->is_opt_out ? "refuse" : "ask for");
    advise_startup(steps, &target, startup, action);
}

void advise_own_part(struct steps *steps, const struct advised_service *advised,
                     const struct service_change *change)
{
    const struct service *service = advised->service;
    const struct runtime *runtime = service_runtime(service);

    if (*change->by_hand)
        advise(steps, change->by_hand, *change->by_hand_command ? change->by_hand_command : NULL,
               change->by_hand_undo);
    if (change->remount)
        advise_remount(steps,
                       "Change what new files of its tmpfs get, and do the same in /etc/fstab. The "
                       "service must then make its files afresh:",
                       &service->mount, change->remount, service);
    if (change->pool_pages > 0 && runtime->needs_hugetlbfs)
        advise(steps,
               "Mount the pool where the service may make files, and add that to /etc/fstab:",
               "mkdir -p " HUGETLBFS " && mount -t hugetlbfs -o mode=1777 none " HUGETLBFS,
               "umount " HUGETLBFS);
    if (change->startup.own_setting)
        advise_in_words(steps, "In %s, make sure of: %s", runtime->configuration,
                        change->startup.own_setting->line);
    advise_switch(steps, advised, change);
}

/* Nothing shows beforehand whether an unknown program takes its memory from malloc. */
static bool is_a_guess(const struct service *service, const struct service_change *change)
{
    return !change->startup.is_opt_out && change->startup.variable->name &&
           runtime_uses_glibc_switch(service->runtime.id);
}

void advise_change(struct steps *steps, const struct advised_service *advised,
                   const struct service_change *change)
{
    const struct service *service = advised->service;
    const struct startup_change *startup = &change->startup;
    CLEANUP(free_pointer) char *restart = restart_phrase(service->cgroup);

    if (change->pool_pages > 0 &&
        !advise_pool_for(steps, service, change->pool_pages, advised->paging, advised->others))
        return;
    for (size_t i = 0; i < change->setting_count; i++)
        advise_setting_for(steps, advised, &change->setting[i]);
    advise_own_part(steps, advised, change);
    if (change->status == CHANGE_POSSIBLE && !startup->variable->name && !startup->disables_thp)
        advise_in_words(steps, "Then %s.", restart);
    if (change->pool_pages < 0)
        advise_adding_pages(steps, "Give back the pages that it used:", advised->paging,
                            change->pool_pages);
    if (is_a_guess(service, change))
        advise_in_words(steps, "Afterwards, see in thpmon services whether that worked. %s",
                        service_runtime(service)->if_no_effect);
}

void advise_against_waste(struct steps *steps, const struct advised_service *advised)
{
    const struct service_change change =
        change_for_base_pages(advised->service, advised->paging, false);
    struct host_setting setting;

    advise_change(steps, advised, &change);
    if (startup_is_empty(&change.startup) || !is_private_memory(change.kind) ||
        !lower_mode_for(advised->service, advised->paging, &setting))
        return;
    setting.purpose =
        "Or, instead of that, give these THPs only to programs that ask for them, and "
        "restart the service";
    advise_setting_for(steps, advised, &setting);
}

/* A trial moves only private memory that may be huge, and only between the two main sizes. */
void advise_measuring(struct steps *steps, const struct service *service, const char *action,
                      const char *saved_as)
{
    CLEANUP(text_free) struct text command = { 0 };
    const char *json = saved_as ? "--json " : "";
    const struct memory_use use = service_private_use(service);
    const double movable =
        use.huge + use.base[BASE_POLICY] + use.base[BASE_NEVER_ASKED] + use.base[BASE_NOT_GIVEN];

    if (service_runtime(service)->use_pool.line) {
        text_printf(&command,
                    "thpmon compare %s--backing current,hugetlb --env current:POOL=off --env "
                    "hugetlb:POOL=on --server 'exec SERVER %s$POOL' -- CLIENT",
                    json, service_runtime(service)->pool_argument);
    } else if (service->has_reasons && movable < service_bytes(service) / 2) {
        text_printf(&command, "thpmon compare %s--backing current,thp --server SERVER -- CLIENT",
                    json);
    } else {
        text_printf(&command, "thpmon trial %s", json);
        put_target(&command, service->cgroup, service->comm);
    }
    if (saved_as)
        text_printf(&command, " >%s", saved_as);
    advise(steps, action, command.data, NULL);
}

void advise_settling_doubt(struct steps *steps, const struct service *service)
{
    char action[REASON_SIZE];

    FORMAT(
        action,
        "Another %s of its THPs are zeroes that it may have touched on purpose, and then it needs "
        "them on base pages too. To find out, compare its peak memory with and without THPs:",
        show_bytes(service->waste.in_doubt).text);
    advise(steps, action,
           "thpmon compare --backing current,base --runs 1 --server SERVER -- CLIENT", NULL);
}

void advise_within_size(struct steps *steps, enum memory_kind kind, const struct tmpfs_mount *mount,
                        const struct thp_policy *policy, uint64_t thp_size)
{
    const struct thp_mode mode = memory_kind_mode(policy, thp_size, kind, mount);
    const char *action =
        "Give huge pages only to files that fill them. Those that exist keep theirs "
        "until they are written afresh:";

    if (!*mode.file)
        advise_remount(steps, action, mount, "within_size", NULL);
    else if (!advise_word(steps, action, mode.file, "within_size", mode.mode))
        advise(steps, "The setting is mended. Have the service make that memory afresh.", NULL,
               NULL);
}

static struct service_advice service_advise(const struct advised_service *advised)
{
    const struct service *service = advised->service;
    struct service_advice advice = { change_for_base_pages(service, advised->paging, false),
                                     .ends_waste = service_wastes_memory(service) };

    if (advice.ends_waste) {
        advise_against_waste(&advice.steps, advised);
        return advice;
    }
    if (advice.change.status == CHANGE_POSSIBLE)
        advise_change(&advice.to_opt_out, advised, &advice.change);
    if (service_may_waste_memory(service))
        advise_settling_doubt(&advice.to_settle, service);
    advice.change = change_for_huge_pages(service, advised->paging);
    if (advice.change.status != CHANGE_UNKNOWN)
        advise_change(&advice.steps, advised, &advice.change);
    return advice;
}

struct advised_scan advise_services(const struct service_scan *scan,
                                    const struct service_scan *others)
{
    struct advised_scan advised = { scan,
                                    check_alloc(calloc(scan->count + 1, sizeof *advised.advice)) };

    for (size_t i = 0; i < scan->count; i++) {
        struct advised_service one = service_in_scan(scan, &scan->service[i]);

        one.others = others;
        advised.advice[i] = service_advise(&one);
    }
    return advised;
}

void advised_scan_free(struct advised_scan *advised)
{
    for (size_t i = 0; advised->advice && i < advised->scan->count; i++) {
        steps_free(&advised->advice[i].steps);
        steps_free(&advised->advice[i].to_opt_out);
        steps_free(&advised->advice[i].to_settle);
    }
    free(advised->advice);
    advised->advice = NULL;
}
