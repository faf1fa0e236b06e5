/* What gives a service huge pages. It rests on the service as it runs: which of its memory lacks
 * them, why, and what has been tried already. */
#include "daemon/advice/change.h"

#include "daemon/advice/service_reasons.h"

/* With this share on huge pages a service has them; stacks and small mappings make up the rest. */
#define HAS_ITS_HUGE_PAGES 0.8

/* The largest THP size that fits this share of what any size can is advised. */
#define FITS_NEARLY_ALL 0.8

#define QEMU_RAM_MOUNT "/run/qemu-ram"

struct huge_context {
    struct service_change *change;
    const struct service *service;
    const struct host_paging *paging;
    const struct runtime *runtime;
    struct memory_use use; /* of the kind at issue */
    struct thp_mode mode;  /* that governs it */
};

static double lacking(const struct memory_use *use)
{
    return use->resident - use->huge - use->base[BASE_TOO_SMALL] - use->base[BASE_SMALLER_THPS];
}

static bool is_worth_a_change(const struct service *service, double bytes)
{
    return bytes >= fmax(LEAST_WORTH_A_CHANGE, LEAST_LACKING_SHARE * service_bytes(service));
}

/* The kind that holds most of what could be huge and is not. A database's buffers count before they
 * are touched. */
static enum memory_kind lacking_kind(const struct service *service, double *bytes)
{
    const struct runtime *runtime = service_runtime(service);
    const struct memory_use private = service_private_use(service);
    enum memory_kind most = MEMORY_ANON;

    *bytes = lacking(&private);
    if (runtime->use_pool.line && private.huge == 0)
        *bytes = fmax(*bytes, runtime->heap_is_shared ? 0 : service->buffers);
    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        const struct memory_use *use = &service->use[kind];
        const bool is_heap = runtime->heap_is_shared && kind != MEMORY_TMPFS;
        const double here =
            is_heap && use->huge == 0 ? fmax(lacking(use), service->mapped[kind]) : lacking(use);

        if (is_shared_memory(kind) && here > *bytes) {
            most = kind;
            *bytes = here;
        }
    }
    return most;
}

static bool is_mostly(const struct huge_context *context, double bytes)
{
    return bytes > lacking(&context->use) / 2;
}

/* Of the memory that lacks huge pages. Other mappings of it may well ask, as NumPy's do. */
static bool asks(const struct huge_context *context)
{
    if (!context->service->has_mappings)
        return context->runtime->asks_by_itself;
    return is_mostly(context, context->use.asking - context->use.huge);
}

static void set_title(struct service_change *change, const char *title)
{
    change->status = CHANGE_POSSIBLE;
    FORMAT(change->title, "%s", title);
}

static void set_variables(struct huge_context *context, const struct variable *variables)
{
    struct variable *to = context->change->startup.variable;

    FOR_EACH_VARIABLE (variable, variables)
        *to++ = runtime_variable(&context->service->runtime, variable);
}

static void end_opt_outs(struct huge_context *context)
{
    struct service_change *change = context->change;
    const struct runtime *runtime = context->runtime;
    const double *opted_out = context->use.opted_out;
    const bool refuses_by_switch =
        is_mostly(context, opted_out[OPT_OUT_MAPPING]) && context->service->switches.is_refusing;

    if (is_mostly(context, opted_out[OPT_OUT_PROCESS]) && runtime->allow_thp.line &&
        streq(context->paging->thp.enabled, "always")) {
        change->startup.own_setting = &runtime->allow_thp;
        change_conclude(change, CHANGE_POSSIBLE, runtime->allow_thp.line,
                        "%s disables THPs for itself on a host whose mode is always.",
                        runtime->title);
        return;
    }
    /* The option that asks for THPs takes the place of the one that refuses them. */
    if (refuses_by_switch && runtime->ask_thp->name) {
        set_variables(context, runtime->ask_thp);
        set_title(change, change->startup.variable->name);
        return;
    }
    if (is_mostly(context, opted_out[OPT_OUT_PROCESS] + opted_out[OPT_OUT_EXCEPT_ADVISED]))
        FORMAT(change->by_hand,
               "Remove its opt-out (PR_SET_THP_DISABLE), which children inherit. Look in its own "
               "settings, for MemoryTHP= in its unit, and for a wrapper such as thpmon nothp.");
    else if (refuses_by_switch)
        FORMAT(change->by_hand, "Remove %s from its variable %s.", runtime->refuse_thp->option,
               runtime_variable(&context->service->runtime, runtime->refuse_thp).name);
    else if (is_mostly(context, opted_out[OPT_OUT_MAPPING]))
        FORMAT(change->by_hand, "It refuses THPs for its mappings (MADV_NOHUGEPAGE). Remove the "
                                "setting of its own that makes it do so.");
    if (*change->by_hand)
        set_title(change, "end its opt-out");
}

static int governed_memory(const struct huge_context *context)
{
    return is_private_memory(context->change->kind) ? GOVERNS_PRIVATE : GOVERNS_SHARED;
}

static void allow_requests(struct huge_context *context)
{
    const bool is_private = is_private_memory(context->change->kind);

    if (thp_grant(context->mode.mode) != GRANT_NONE)
        return;
    change_set_mode(context->change, &context->mode, is_private ? "madvise" : "advise",
                    governed_memory(context), "Let programs that ask have THPs");
    set_title(context->change, is_private ? "host's THP mode" : "shmem_enabled");
}

static void use_switch(struct huge_context *context)
{
    const struct thp_mode top = thp_anon_mode(&context->paging->thp, TOP_LEVEL);
    struct service_change *change = context->change;
    const struct runtime *runtime = context->runtime;

    allow_requests(context);
    if (runtime->reads_top_mode && thp_grant(top.mode) == GRANT_NONE)
        change_set_mode(change, &top, "madvise", GOVERNS_PRIVATE,
                        "The program's switch does nothing while the top-level mode is never, so "
                        "raise that too");
    if (!context->service->switches.is_asking) {
        set_variables(context, runtime->ask_thp);
        set_title(change, change->startup.variable->name);
    } else if (change->setting_count) {
        set_title(change, "host's THP mode");
    } else if (change->status == CHANGE_POSSIBLE) {
        return;
    } else if (service_huge_share(context->service) >= LEAST_LACKING_SHARE) {
        change_conclude(change, CHANGE_NEEDLESS, "set, partly works",
                        "It runs with %s, which has given %s of it huge pages. The rest of its "
                        "memory is not governed by that switch.",
                        runtime->ask_thp->option,
                        show_percent(service_huge_share(context->service)).text);
    } else {
        change_conclude(change, CHANGE_NO_EFFECT, "set, no effect",
                        "It runs with %s already, and that has had no effect. %s",
                        runtime->ask_thp->option, runtime->if_no_effect);
    }
}

static void tune_for_mongodb(struct huge_context *context)
{
    const struct thp_policy *policy = &context->paging->thp;
    struct thp_mode defrag, ptes_none;

    FORMAT(defrag.file, "/%s/defrag", policy->directory);
    FORMAT(defrag.mode, "%s", policy->can_defer ? policy->defrag : "");
    change_set_mode(context->change, &defrag, "defer+madvise", GOVERNS_NO_MEMORY,
                    "As MongoDB asks, let faults take base pages rather than wait");
    FORMAT(ptes_none.file, "/%s/khugepaged/max_ptes_none", policy->directory);
    FORMAT(ptes_none.mode, "%.20s",
           isnan(context->paging->max_ptes_none) ? ""
                                                 : show_real(context->paging->max_ptes_none).text);
    change_set_mode(context->change, &ptes_none, "0", GOVERNS_NO_MEMORY,
                    "As MongoDB asks, stop khugepaged from filling holes");
}

static void use_host_mode(struct huge_context *context, const char *why)
{
    const bool is_private = is_private_memory(context->change->kind);

    change_set_mode(context->change, &context->mode, is_private ? "always" : "within_size",
                    governed_memory(context),
                    is_private ? "Give THPs to every program"
                               : "Give THPs to the shared memory of every program");
    change_conclude(context->change, CHANGE_POSSIBLE,
                    is_private ? "host's THP mode" : "shmem_enabled",
                    "%s So only a setting of the whole host can give it THPs.", why);
    if (context->service->runtime.id == RUNTIME_MONGODB && is_private)
        tune_for_mongodb(context);
}

/* An arena grows a page at a time, so no fault there finds room for a THP. */
static void explain_arenas(struct huge_context *context)
{
    struct service_change *change = context->change;

    change_conclude(change, CHANGE_IMPOSSIBLE, "none: arenas",
                    "Its memory is in the arenas that glibc makes for threads, and glibc's tunable "
                    "for THPs does not reach those.");
    FORMAT(change->by_hand,
           "With a single arena the tunable would work, but then all its threads share one lock. "
           "Measure whether that is a gain or a loss:");
    FORMAT(change->by_hand_command,
           "thpmon compare --backing current,thp --env thp:GLIBC_TUNABLES=glibc.malloc.arena_max=1 "
           "--server SERVER -- CLIENT");
}

static void use_thp(struct huge_context *context)
{
    const struct runtime *runtime = context->runtime;
    const struct service *service = context->service;
    const bool is_heap = is_private_memory(context->change->kind) != runtime->heap_is_shared;

    end_opt_outs(context);
    if (thp_grant(context->mode.mode) == GRANT_ALWAYS)
        return;
    if (asks(context))
        allow_requests(context);
    else if (!is_heap || !runtime->ask_thp->name)
        use_host_mode(context, is_heap && runtime->no_switch
                                   ? runtime->no_switch
                                   : "No switch makes the program ask for THPs for this memory.");
    else if (runtime->takes_pool_too && context->paging->pool.pages > 0)
        use_host_mode(context, "mimalloc's own switch would first take the pages of the host's "
                               "hugetlb pool, which are meant for others.");
    else if (service->runtime.id != RUNTIME_UNKNOWN &&
             runtime_uses_glibc_switch(service->runtime.id) && is_mostly(context, service->arenas))
        explain_arenas(context);
    else
        use_switch(context);
}

static void use_pool(struct huge_context *context)
{
    struct service_change *change = context->change;
    const struct runtime *runtime = context->runtime;

    change->pool_pages = service_pool_pages(context->service, context->paging);
    if (!context->service->has_mappings)
        return change_conclude(change, CHANGE_UNKNOWN, "hugetlb pool",
                               "It needs a hugetlb pool, whose size only its mappings tell. As "
                               "root, thpmon services reads them.");
    if (!(change->pool_pages > 0))
        return change_conclude(change, CHANGE_IMPOSSIBLE, "none",
                               "%s puts only its large buffers on huge pages, and it has none.",
                               runtime->title);
    set_title(change, "hugetlb pool");
    if (runtime->use_pool.line)
        change->startup.own_setting = &runtime->use_pool;
    else
        set_variables(context, runtime->ask_hugetlb);
}

static void use_tmpfs(struct huge_context *context)
{
    const struct thp_mode top = thp_shmem_mode(&context->paging->thp, TOP_LEVEL);
    const char *wanted = asks(context) ? "advise" : "within_size";

    end_opt_outs(context);
    if (streq(top.mode, "deny")) {
        change_set_mode(context->change, &top, "never", GOVERNS_NO_MEMORY,
                        "Stop denying THPs to every tmpfs");
        set_title(context->change, "shmem_enabled");
    }
    if (thp_grants_more(wanted, context->service->mount.huge)) {
        context->change->remount = wanted;
        set_title(context->change, "tmpfs huge=");
    }
}

/* QEMU picks the address of a guest's memory itself. */
static void realign_guest(struct huge_context *context)
{
    struct service_change *change = context->change;
    const struct word size = show_count(context->paging->thp_size / MIB);

    change_conclude(change, CHANGE_POSSIBLE, "align its memory",
                    "QEMU has mapped the guest's memory at an address that is not aligned to a "
                    "huge page, so shmem_enabled=advise alone would give it none.");
    FORMAT(change->by_hand,
           "Give the guest a memory backend that QEMU aligns: -object "
           "memory-backend-file,mem-path=" QEMU_RAM_MOUNT
           ",align=%sM,share=on with the id and size "
           "that it has now. This mounts a tmpfs with huge=advise for it; add that to /etc/fstab "
           "too, and let QEMU's user write there:",
           size.text);
    FORMAT(change->by_hand_command,
           "mkdir -p " QEMU_RAM_MOUNT " && mount -t tmpfs -o huge=advise,mode=0770,size=%.0fm "
           "tmpfs " QEMU_RAM_MOUNT,
           ceil(context->service->mapped[change->kind] / MIB));
    change->by_hand_undo = "umount " QEMU_RAM_MOUNT;
}

static void realign(struct huge_context *context)
{
    struct service_change *change = context->change;

    if (is_private_memory(change->kind))
        return change_conclude(
            change, CHANGE_IMPOSSIBLE, "none: misaligned",
            "Its mappings are large enough for a huge page, but each lies across "
            "the boundary between two. Only the program can align them.");
    change_conclude(
        change, CHANGE_POSSIBLE, "restart",
        "Its shared memory is mapped at an address that is not aligned to a huge page. "
        "The kernel aligns a mapping only if THPs are allowed when it is made. If it is "
        "misaligned after a restart too, the program picks the address itself, and only "
        "a setting of its own or a hugetlb pool can help.");
}

static void change_kind(struct huge_context *context)
{
    const struct runtime *runtime = context->runtime;
    const enum memory_kind kind = context->change->kind;
    const bool is_heap = is_private_memory(kind) != runtime->heap_is_shared && kind != MEMORY_TMPFS;
    const bool takes_pool = runtime->use_pool.line || runtime->needs_hugetlbfs;

    if (takes_pool && is_heap && context->paging->pool.page_size > 0)
        use_pool(context);
    else if (!context->paging->thp_size)
        change_conclude(context->change, CHANGE_IMPOSSIBLE, "none", "This kernel has no THP.");
    else if (context->service->runtime.id == RUNTIME_QEMU &&
             is_mostly(context, context->use.unaligned))
        realign_guest(context);
    else if (is_mostly(context, context->use.base[BASE_MISALIGNED]))
        realign(context);
    else if (kind == MEMORY_TMPFS)
        use_tmpfs(context);
    else
        use_thp(context);
    if (!*context->change->title)
        change_conclude(context->change, CHANGE_IMPOSSIBLE, "see thpmon report",
                        "Its settings allow THPs, but this memory did not get them, or lost them. "
                        "khugepaged mends that slowly, and so does a restart. thpmon report tells "
                        "whether the host has large blocks free.");
}

/* The smaller THP size for its mappings that are too small for the largest, or 0. */
static uint64_t fitting_size(const struct service *service, const struct host_paging *paging,
                             double *bytes)
{
    const double most = service_use(service).base[BASE_TOO_SMALL]; /* less what has such THPs */
    uint64_t best = 0;

    *bytes = 0;
    for (size_t order = 1; order < MAX_PAGE_ORDERS; order++) {
        const uint64_t size = paging->page_size << order;

        if (size < paging->thp_size && *thp_size_modes(&paging->thp, size)->enabled &&
            service->fitting[order] >= FITS_NEARLY_ALL * service->fitting[1]) {
            best = size;
            *bytes = fmin(service->fitting[order], most);
        }
    }
    return best;
}

static void use_smaller_size(struct service_change *change, const struct host_paging *paging,
                             uint64_t size, double bytes)
{
    const struct thp_mode mode = thp_anon_mode(&paging->thp, size);
    char title[sizeof change->title];

    FORMAT(title, "%.20s THPs", show_bytes((double)size).text);
    change->kind = MEMORY_ANON;
    change->thp_size = size;
    change_set_mode(change, &mode, "always", GOVERNS_SMALLER,
                    "Give THPs of that size to every program");
    if (!change->setting_count)
        return change_conclude(change, CHANGE_POSSIBLE, "restart",
                               "%s of it would fit THPs of %s, which the host gives now, but only "
                               "to memory that is touched afresh.",
                               show_bytes(bytes).text, show_bytes((double)size).text);
    change_conclude(change, CHANGE_POSSIBLE, title,
                    "Its mappings are too small for THPs of %s, but %s of them would fit those of "
                    "%s. Such THPs make page faults rarer; whether that speeds it up has not been "
                    "measured.",
                    show_bytes((double)paging->thp_size).text, show_bytes(bytes).text,
                    show_bytes((double)size).text);
}

static bool explain_guest(struct service_change *change, const struct service *service)
{
    const struct guest_memory *guest = &service->guest;
    const double excess = guest_excess_small_bytes(service);

    if (!(excess > 0))
        return false;
    change_conclude(
        change, CHANGE_IMPOSSIBLE, "KVM's mappings",
        "The host has its memory on huge pages, but KVM maps %s of it for the guest with "
        "pages of %s, so the guest gains little. %s",
        show_bytes(guest->bytes[0]).text, show_bytes((double)guest_page_sizes[0]).text,
        guest->is_migrating
            ? "It is being migrated, and KVM logs its writes page by page meanwhile."
        : guest->split_for_code >= excess / 2
            ? "KVM splits the huge pages that the guest runs code from, against the iTLB "
              "multihit erratum (kvm.nx_huge_pages)."
            : "Either a memory slot is misaligned, so that the guest's and the host's "
              "addresses differ within a huge page, or dirty logging is on, as during a "
              "migration or a backup.");
    if (guest->is_migrating)
        FORMAT(change->by_hand, "Wait for the migration to end. If it is cancelled, KVM maps huge "
                                "pages again as the guest touches its memory.");
    else if (guest->split_for_code >= excess / 2)
        FORMAT(change->by_hand, "If you trust every guest of this host not to crash it, set the "
                                "module parameter kvm.nx_huge_pages to off.");
    else
        FORMAT(change->by_hand,
               "If no migration or backup is running, have the VM's monitor align each memory "
               "region to a huge page, both in the guest and in its own address space. With QEMU, "
               "give the memory backend align=2M.");
    return true;
}

static void explain_rest(struct service_change *change, const struct service *service,
                         const struct host_paging *paging)
{
    const struct service_reasons reasons = service_reasons(service, paging);
    const double share = service_huge_share(service);
    const uint64_t smaller = service_smaller_size(service, paging);

    if (share >= HAS_ITS_HUGE_PAGES && service->smaller > service->huge + service->hugetlb)
        change_conclude(change, CHANGE_NEEDLESS, "nothing",
                        "Nothing to change: it has huge pages, most of them THPs of %s.",
                        show_bytes((double)smaller).text);
    else if (share >= HAS_ITS_HUGE_PAGES || !reasons.count)
        change_conclude(change, CHANGE_NEEDLESS, "nothing",
                        "Nothing to change: it has its huge pages.");
    else
        change_conclude(change, share >= LEAST_LACKING_SHARE ? CHANGE_NEEDLESS : CHANGE_IMPOSSIBLE,
                        "none worth it",
                        "No switch would give it enough huge pages to be worth a restart. The main "
                        "reason for its base pages (%s): %s.",
                        show_bytes(reasons.reason->bytes).text, reasons.reason->summary);
}

struct service_change change_for_huge_pages(const struct service *service,
                                            const struct host_paging *paging)
{
    struct service_change change = { CHANGE_UNKNOWN, "?" };
    struct huge_context context = { &change, service, paging, service_runtime(service) };
    double lacking_bytes, fitting_bytes;
    const uint64_t smaller = fitting_size(service, paging, &fitting_bytes);

    if (explain_guest(&change, service) || !service->has_reasons)
        return change;
    *change.title = '\0';
    change.kind = lacking_kind(service, &lacking_bytes);
    if (context.runtime->use_pool.line && service->mapped[MEMORY_HUGETLB] > 0 &&
        service->mapped[MEMORY_HUGETLB] >=
            service_pool_pages(service, paging) * paging->pool.page_size) {
        change_conclude(&change, CHANGE_NEEDLESS, "nothing",
                        "Its buffers are in the hugetlb pool. %s takes the rest of its memory from "
                        "malloc, which the pool does not serve.",
                        context.runtime->title);
    } else if (is_worth_a_change(service, fitting_bytes) && fitting_bytes > lacking_bytes) {
        use_smaller_size(&change, paging, smaller, fitting_bytes);
    } else if (is_worth_a_change(service, lacking_bytes)) {
        context.use =
            change.kind == MEMORY_ANON ? service_private_use(service) : service->use[change.kind];
        context.mode =
            memory_kind_mode(&paging->thp, paging->thp_size, change.kind, &service->mount);
        change_kind(&context);
    } else {
        explain_rest(&change, service, paging);
    }
    return change;
}
