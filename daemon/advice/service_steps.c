#include "daemon/advice/service_steps.h"

#include "daemon/advice/host_steps.h"
#include "daemon/advice/startup.h"
#include "probes/cgroup/identity.h"

/* Less than this on base pages, or a smaller share, is not worth a restart. */
#define LEAST_LACKING (8.0 * MIB)
#define LEAST_LACKING_SHARE 0.2
#define LEAST_WASTED_SHARE 0.25

/* The heap of a thread's arena grows a page at a time, so no fault there finds room for a THP. */
#define ONE_ARENA GLIBC_THP_TUNABLE ":glibc.malloc.arena_max=1"

/* What the steps for one service are made from. */
struct step_context {
    struct steps *steps;
    const struct service *service;
    const struct host_paging *paging;
    const struct runtime *runtime;
    struct memory_use use; /* of the kinds at issue */
    const char *change;
    bool needs_restart; /* and no step has said so */
    bool has_set_top_mode;
};

static void set_mode(struct step_context *context, const char *action, const struct thp_mode *mode,
                     const char *wanted)
{
    if (advise_word(context->steps, action, mode->file, wanted, mode->mode)) {
        context->change = strstr(mode->file, "shmem") ? "shmem_enabled" : "host's THP mode";
        context->needs_restart = true;
    }
}

static double lacking(const struct memory_use *use)
{
    return use->resident - use->huge - use->base[BASE_TOO_SMALL];
}

static struct memory_use private_use(const struct service *service)
{
    struct memory_use use = { 0 };

    memory_use_add(&use, &service->use[MEMORY_HEAP], 1);
    memory_use_add(&use, &service->use[MEMORY_ANON], 1);
    return use;
}

/* A database's buffers count before they are touched. */
enum memory_kind service_lacking_kind(const struct service *service)
{
    struct memory_use private = private_use(service);
    enum memory_kind most = MEMORY_ANON;
    double bytes = lacking(&private);

    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        const struct memory_use *use = &service->use[kind];
        bool is_heap = runtime_table[service->runtime].heap_is_shared && kind != MEMORY_TMPFS;
        double here =
            is_heap && use->huge == 0 ? fmax(lacking(use), service->mapped[kind]) : lacking(use);

        if (is_shared_memory(kind) && here > bytes) {
            most = kind;
            bytes = here;
        }
    }
    return bytes >= fmax(LEAST_LACKING, LEAST_LACKING_SHARE * service_bytes(service))
               ? most
               : MEMORY_KINDS;
}

static bool is_mostly(const struct step_context *context, double bytes)
{
    return bytes > lacking(&context->use) / 2;
}

static void end_opt_outs(struct step_context *context)
{
    const struct runtime *runtime = context->runtime;
    const double *opted_out = context->use.opted_out;

    if (is_mostly(context, opted_out[OPT_OUT_PROCESS]) && runtime->allow_thp) {
        advise_in_words(context->steps, "%s disables THPs for itself. In %s, set: %s",
                        runtime->title, runtime->configuration, runtime->allow_thp);
        context->change = runtime->allow_thp;
    } else if (is_mostly(context, opted_out[OPT_OUT_PROCESS] + opted_out[OPT_OUT_EXCEPT_ADVISED])) {
        advise_in_words(
            context->steps,
            "Remove its opt-out (PR_SET_THP_DISABLE), which children inherit. Look in its "
            "own settings, for MemoryTHP= in its unit, and for a wrapper that starts it.");
        context->change = "end its opt-out";
    } else if (is_mostly(context, opted_out[OPT_OUT_MAPPING])) {
        advise_in_words(
            context->steps, "It refuses THPs for its mappings (MADV_NOHUGEPAGE). Remove %s%s.",
            *runtime->refuse_thp ?: "the setting",
            *runtime->refuse_thp ? ", or what else asks for that" : " that asks for that");
        context->change = "end its opt-out";
    } else {
        return;
    }
    context->needs_restart = true;
}

/* With a mode of "on request" in place, has the runtime make the request. */
static void ask(struct step_context *context)
{
    const struct service *service = context->service;
    const struct runtime *runtime =
        service->runtime == RUNTIME_UNKNOWN ? &runtime_table[RUNTIME_GLIBC] : context->runtime;
    const struct thp_mode top = thp_anon_mode(&context->paging->thp, TOP_LEVEL);
    const char *variables[MAX_VARIABLES + 1];
    char action[REASON_SIZE];

    memcpy(variables, runtime->ask_thp, sizeof variables);
    if (streq(*variables, GLIBC_THP_TUNABLE) && is_mostly(context, service->arenas))
        *variables = ONE_ARENA;
    if (runtime->reads_top_mode && !context->has_set_top_mode)
        set_mode(context, "Its switch looks at the top-level mode alone, so set that too:", &top,
                 "madvise");
    if (runtime == &runtime_table[RUNTIME_GLIBC])
        FORMAT(action, "thpmon has no switch for this program, so this step is generic: it works "
                       "only for memory from the malloc of glibc 2.35 or later. Have that ask for "
                       "THPs");
    else
        FORMAT(action, "Have %s ask for THPs", runtime->title);
    advise_environment(context->steps, context->service->cgroup, "thpmon-huge-pages", action,
                       variables);
    context->change = runtime->switch_name;
    context->needs_restart = false;
}

static bool can_ask(const struct step_context *context)
{
    return *context->runtime->ask_thp || context->service->runtime == RUNTIME_UNKNOWN;
}

static bool asks(const struct step_context *context)
{
    return context->runtime->asks_by_itself || context->use.asking > context->use.resident / 2;
}

/* For memory that follows a mode of the host. The words are those of that mode's file. */
static void use_thp(struct step_context *context, const struct thp_mode *mode, bool has_switch,
                    const char *on_request, const char *for_all)
{
    enum thp_grant grant = thp_grant(mode->mode);
    char action[REASON_SIZE];

    end_opt_outs(context);
    if (grant != GRANT_ALWAYS && !asks(context) && !has_switch) {
        FORMAT(action,
               "This memory of %s has no switch that asks for THPs, so only the host can give "
               "them. That is for every program, until the next boot:",
               context->runtime->title);
        return set_mode(context, action, mode, for_all);
    }
    if (grant == GRANT_NONE) {
        set_mode(context, "Let programs that ask have THPs, until the next boot:", mode,
                 on_request);
        context->has_set_top_mode =
            streq(mode->file, thp_anon_mode(&context->paging->thp, TOP_LEVEL).file);
    }
    if (grant != GRANT_ALWAYS && !asks(context))
        ask(context);
}

/* The program takes its whole mapping from the pool at its start, or none of it. */
static void use_pool(struct step_context *context, double mapped)
{
    const struct host_paging *paging = context->paging;
    const struct runtime *runtime = context->runtime;
    double pages = mapped / paging->pool.page_size, idle = pool_idle_pages(&paging->pool);
    struct hugetlb_pool pool = paging->pool;
    char action[REASON_SIZE];

    FORMAT(action,
           "Reserve %.0f hugetlb pages of %s, which hold all that it maps and not just what it has "
           "touched. Nothing else can use them. Keep that as vm.nr_hugepages in /etc/sysctl.d:",
           pages, show_bytes(paging->pool.page_size).text);
    if (!context->service->has_mappings)
        advise_in_words(
            context->steps,
            "Reserve hugetlb pages for all that it maps. As root, thpmon services gives "
            "their number.");
    else if (pages > idle)
        advise_pool_size(context->steps, action, &pool,
                         pool_persistent_pages(&pool) + pages - idle);
    context->change = "hugetlb pool";
    context->needs_restart = runtime->use_pool;
    if (runtime->use_pool)
        return advise_in_words(context->steps, "In %s, make sure of: %s", runtime->configuration,
                               runtime->use_pool);
    advise(context->steps,
           "Mount the pool where the service may make files, and add that to /etc/fstab:",
           "mkdir -p " HUGETLBFS " && mount -t hugetlbfs -o mode=1777 none " HUGETLBFS,
           "umount " HUGETLBFS);
    FORMAT(action, "Have %s take its heap from there", runtime->title);
    advise_environment(context->steps, context->service->cgroup, "thpmon-huge-pages", action,
                       runtime->ask_hugetlb);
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

static void use_tmpfs(struct step_context *context)
{
    const struct tmpfs_mount *mount = &context->service->mount;
    const struct thp_mode top = thp_shmem_mode(&context->paging->thp, TOP_LEVEL);
    const char *wanted = asks(context) ? "advise" : "within_size";

    end_opt_outs(context);
    if (streq(context->paging->thp.shmem, "deny"))
        set_mode(context, "Stop denying THPs to every tmpfs:", &top, "never");
    if (!thp_grants_more(wanted, mount->huge))
        return;
    advise_remount(context->steps,
                   "Give THPs to new files of its tmpfs, until that is mounted again. It must then "
                   "make its files afresh:",
                   mount, wanted, context->service);
    context->change = "tmpfs huge=";
    context->needs_restart = true;
}

const char *advise_huge_pages(struct steps *steps, const struct service *service,
                              const struct host_paging *paging)
{
    enum memory_kind kind = service_lacking_kind(service);
    const struct runtime *runtime = &runtime_table[service->runtime];
    struct step_context context = { steps, service, paging, runtime };
    CLEANUP(free_pointer) char *restart = restart_phrase(service->cgroup);
    bool is_heap = runtime->heap_is_shared != (kind == MEMORY_ANON) && kind != MEMORY_TMPFS;
    struct thp_mode mode;

    if (kind == MEMORY_KINDS)
        return NULL;
    context.use = kind == MEMORY_ANON ? private_use(service) : service->use[kind];
    mode = memory_kind_mode(&paging->thp, paging->thp_size, kind, &service->mount);
    if ((runtime->use_pool || runtime->needs_hugetlbfs) && is_heap && paging->pool.page_size > 0)
        use_pool(&context, kind == MEMORY_ANON
                               ? service->mapped[MEMORY_ANON] + service->mapped[MEMORY_HEAP]
                               : service->mapped[MEMORY_SHARED] + service->mapped[MEMORY_SYSV]);
    else if (!paging->thp_size)
        return NULL;
    else if (kind == MEMORY_TMPFS)
        use_tmpfs(&context);
    else if (kind == MEMORY_ANON)
        use_thp(&context, &mode, can_ask(&context), "madvise", "always");
    else
        use_thp(&context, &mode, is_heap && *runtime->ask_thp, "advise", "within_size");

    if (context.needs_restart) {
        advise_in_words(steps, "Then %s.", restart);
    } else if (!context.change) {
        advise_in_words(
            steps,
            "Its settings allow THPs, but this memory did not get them, or lost them. khugepaged "
            "mends that slowly, and so does a restart. thpmon report tells whether the host has "
            "large blocks free.");
        context.change = "see thpmon report";
    }
    return context.change;
}

const char *advise_base_pages(struct steps *steps, const char *cgroup, enum runtime_id id,
                              const struct host_paging *paging)
{
    const struct thp_mode mode =
        paging ? thp_anon_mode(&paging->thp, paging->thp_size) : (struct thp_mode){ 0 };
    const struct runtime *runtime = &runtime_table[id];
    CLEANUP(free_pointer) char *wrapper = own_command("nothp --");
    char action[REASON_SIZE];

    if (*runtime->refuse_thp) {
        FORMAT(action, "Have %s refuse THPs", runtime->title);
        advise_environment(steps, cgroup, "thpmon-opt-out", action, runtime->refuse_thp);
        return "opt out";
    }
    if (advise_wrapper(steps, cgroup, "thpmon-opt-out", "Take THPs from this program alone",
                       wrapper, NULL))
        return "opt out";
    if (thp_grant(mode.mode) == GRANT_ALWAYS &&
        advise_word(steps,
                    "A container cannot be denied THPs from outside. Give them only to programs "
                    "that ask, then restart it:",
                    mode.file, "madvise", mode.mode))
        return "host's THP mode";
    FORMAT(action, "If it asks for THPs, remove %s and restart it.",
           *runtime->ask_thp ?: "the setting that does that");
    advise(steps, action, NULL, NULL);
    return "opt out";
}

enum memory_kind service_huge_kind(const struct service *service)
{
    enum memory_kind most = MEMORY_ANON;

    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++)
        if (follows_thp_policy(kind) && service->use[kind].huge > service->use[most].huge)
            most = kind;
    return most;
}

const char *advise_less_shared_thp(struct steps *steps, enum memory_kind kind,
                                   const struct tmpfs_mount *mount, const struct thp_policy *policy,
                                   uint64_t thp_size, const struct service *service)
{
    const struct thp_mode mode = memory_kind_mode(policy, thp_size, kind, mount);
    const char *wanted = !service                               ? "within_size"
                         : thp_grant(mode.mode) == GRANT_ALWAYS ? "advise"
                                                                : "never";
    const char *action = service
                             ? "Take THPs from such memory, then have the service make it afresh:"
                             : "Give huge pages only to files that fill them. Those that exist "
                               "keep theirs until they are written afresh:";

    if (!*mode.file) {
        advise_remount(steps, action, mount, wanted, service);
        return "tmpfs huge=";
    }
    if (!advise_word(steps, action, mode.file, wanted, mode.mode))
        advise(steps, "The setting is mended. Have the service make that memory afresh.", NULL,
               NULL);
    return "shmem_enabled";
}

static void advise_leaving(struct steps *steps, const struct service *service,
                           const struct host_paging *paging, const char **change)
{
    const struct runtime *runtime = &runtime_table[service->runtime];
    enum memory_kind kind = service_huge_kind(service);
    char action[REASON_SIZE];

    if (service->hugetlb > or_zero(service->huge)) {
        if (runtime->leave_pool)
            FORMAT(action, "In %s, set: %s", runtime->configuration, runtime->leave_pool);
        else
            FORMAT(action, "Remove %s.", *runtime->ask_hugetlb ?: "its setting for hugetlb pages");
        advise(steps, action, NULL, NULL);
        advise(steps, "Restart it, and shrink the pool by what it used.", NULL, NULL);
    } else if (service->huge > 0) {
        *change = is_private_memory(kind)
                      ? advise_base_pages(steps, service->cgroup, service->runtime, paging)
                      : advise_less_shared_thp(steps, kind, &service->mount, &paging->thp,
                                               paging->thp_size, service);
    }
}

struct service_advice service_advise(const struct service *service,
                                     const struct host_paging *paging)
{
    struct service_advice advice = { 0 };
    const char *unused;

    if (service_waste(service) >=
        fmax(LEAST_LACKING, LEAST_WASTED_SHARE * service_bytes(service))) {
        advice.ends_waste = true;
        advise_leaving(&advice.steps, service, paging, &advice.change);
    } else {
        advise_leaving(&advice.to_opt_out, service, paging, &unused);
        if (service->has_reasons)
            advice.change = advise_huge_pages(&advice.steps, service, paging);
    }
    if (!advice.change)
        advice.change = service->has_reasons ? "nothing" : "?";
    return advice;
}

void service_advice_free(struct service_advice *advice)
{
    steps_free(&advice->steps);
    steps_free(&advice->to_opt_out);
}
