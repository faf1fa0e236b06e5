#include "daemon/advice/service_reasons.h"

/* A cause with a smaller part of its reason's bytes is not named. */
#define LEAST_NAMED 0.02

const char *reason_title(enum base_reason reason)
{
    static const char *const titles[] = {
        [BASE_SMALLER_THPS] = "smaller THPs",
        [BASE_TOO_SMALL] = "too small",
        [BASE_MISALIGNED] = "misaligned",
        [BASE_OPTED_OUT] = "opted out",
        [BASE_POLICY] = "policy",
        [BASE_NEVER_ASKED] = "never asked",
        [BASE_NOT_GIVEN] = "not given",
        [BASE_REASONS] = "",
    };

    return titles[reason];
}

static void add_clause(struct text *text, const char *format, ...) PRINTF(2, 3);
static void add_clause(struct text *text, const char *format, ...)
{
    char clause[REASON_SIZE];

    FORMAT_ARGUMENTS(clause, sizeof clause, format);
    if (!strstr(text_string(text), clause))
        text_printf(text, "%s%s", text->length ? "; " : "", clause);
}

static void name_settings(struct text *text, const struct service *service,
                          const struct host_paging *paging, enum base_reason reason, double least)
{
    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        struct thp_mode mode =
            memory_kind_mode(&paging->thp, paging->thp_size, kind, &service->mount);

        if (!follows_thp_policy(kind) || !(service->use[kind].base[reason] > least))
            continue;
        if (!paging->thp_size)
            add_clause(text, "this kernel has no THP");
        else if (!*mode.file)
            add_clause(text, "the tmpfs %s has huge=%s", service->mount.path, mode.mode);
        else
            add_clause(text, "%s is %s", mode.file, *mode.mode ? mode.mode : "missing");
    }
}

static void name_opt_outs(struct text *text, const struct memory_use *use, double least)
{
    static const char *const clauses[OPT_OUTS] = {
        [OPT_OUT_PROCESS] = "the process has disabled THPs (PR_SET_THP_DISABLE; THP_enabled is 0)",
        [OPT_OUT_EXCEPT_ADVISED] =
            "the process takes THPs only where it asks (PR_THP_DISABLE_EXCEPT_ADVISED)",
        [OPT_OUT_MAPPING] =
            "the mappings refuse THPs (MADV_NOHUGEPAGE, or a thread's stack; nh in VmFlags)",
    };

    for (size_t i = 0; i < OPT_OUTS; i++)
        if (use->opted_out[i] > least)
            add_clause(text, "%s", clauses[i]);
}

static void summarise(struct service_reason *reason, const struct service *service,
                      const struct host_paging *paging, const struct memory_use *use)
{
    CLEANUP(text_free) struct text text = { 0 };
    const uint64_t smaller = service_smaller_size(service, paging);
    double least = LEAST_NAMED * reason->bytes;

    if (reason->id == BASE_SMALLER_THPS)
        add_clause(&text, "in THPs below the largest size, most of them of %s",
                   show_bytes((double)smaller).text);
    else if (reason->id == BASE_MISALIGNED)
        add_clause(&text,
                   "in mappings that are large enough, but whose addresses are not aligned to %s",
                   show_bytes((double)paging->thp_size).text);
    else if (reason->id == BASE_TOO_SMALL)
        add_clause(&text,
                   "in mappings or edges that hold no aligned %s, and in private copies of files",
                   show_bytes((double)paging->thp_size).text);
    else if (reason->id == BASE_OPTED_OUT)
        name_opt_outs(&text, use, least);
    else if (reason->id == BASE_NOT_GIVEN)
        add_clause(&text, "eligible, but no huge page was free, the mapping grew in small steps, "
                          "or its THPs were split");
    else
        name_settings(&text, service, paging, reason->id, least);
    if (reason->id == BASE_NEVER_ASKED)
        text_put(&text, ", and the program does not ask with MADV_HUGEPAGE");
    if (reason->id == BASE_POLICY && use->unaligned > reason->bytes / 2)
        text_put(&text, ", and the mapping is not aligned to a huge page");
    CLEAN_COPY(reason->summary, text_string(&text));
}

struct service_reasons service_reasons(const struct service *service,
                                       const struct host_paging *paging)
{
    const struct memory_use use = service_use(service);
    struct service_reasons reasons = { 0 };
    struct memory_use rest = use;

    for (enum base_reason id; (id = main_reason(&rest)) != BASE_REASONS; rest.base[id] = 0) {
        struct service_reason *reason = &reasons.reason[reasons.count++];

        reason->id = id;
        reason->bytes = use.base[id];
        summarise(reason, service, paging, &use);
    }
    return reasons;
}
