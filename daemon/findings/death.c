/* A dense heap and a sparse one fill a limit with THPs alike. So THPs are blamed only on evidence:
 * measured waste, or growth by collapses. Otherwise the memory is accounted for. */
#include "daemon/findings/death.h"

#include "daemon/findings/remedy.h"

#define LEAST_PART 0.1 /* of the limit; less did not fill it */
#define LARGE_PART 0.25
#define MOST 0.5

struct inquest {
    const struct rule_input *input;
    struct finding *finding;
    const struct death *death;
    struct text text; /* the sentences on its causes */
    bool has_cause, blames_thps;
};

static bool is_part(const struct death *death, double bytes, double share)
{
    return bytes >= (isnan(death->limit) ? LEAST_WORTH_A_CHANGE : share * death->limit);
}

static void add_cause(struct inquest *inquest, const char *name, double bytes, const char *format,
                      ...) PRINTF(4, 5);
static void add_cause(struct inquest *inquest, const char *name, double bytes, const char *format,
                      ...)
{
    char sentence[REASON_SIZE];

    FORMAT_ARGUMENTS(sentence, sizeof sentence, format);
    text_printf(&inquest->text, ". %s", sentence);
    evidence(inquest->finding, name, bytes);
    inquest->has_cause = true;
}

/* A replacement runs in a new cgroup, so the victim is also known by its name. */
static const struct measured_service *measured_victim(const struct inquest *inquest)
{
    const struct measured_services *all = &inquest->input->window->services;
    const struct death *death = inquest->death;
    const struct measured_service *found = NULL;

    for (const struct measured_service *each = all->service;
         each < END_OF(all->service, all->count); each++) {
        const bool is_in_scope = *death->scope && cgroup_contains(death->scope, each->cgroup);
        const bool is_nearby = cgroup_contains(death->path ?: "/", each->cgroup);
        const bool is_victim = death->comm ? streq(each->comm, death->comm) : death->path != NULL;

        if ((is_in_scope || death->of_host || (is_nearby && is_victim)) &&
            (!found || each->waste.bytes > found->waste.bytes))
            found = each;
    }
    return found;
}

static void name_waste(struct inquest *inquest, const struct measured_service *measured)
{
    struct finding waster = { .process = measured->comm, .cgroup = measured->cgroup };

    add_cause(inquest, "waste_bytes", measured->waste.bytes,
              "%s was measured to waste %s in THPs, of which it uses only a part", measured->comm,
              show_bytes(measured->waste.bytes).text);
    advise_opt_out(inquest->input, &waster);
    steps_append(&inquest->finding->steps, &waster.steps);
    steps_free(&waster.steps);
}

static void name_collapses(struct inquest *inquest)
{
    const struct facts *facts = inquest->input->facts;

    add_cause(inquest, "growth_bytes", inquest->death->collapsed,
              "Collapses into THPs had just grown it by %s, by filling holes with zeroes",
              show_bytes(inquest->death->collapsed).text);
    advise_khugepaged(facts, &inquest->finding->steps,
                      "Stop khugepaged from filling holes:", "max_ptes_none", 0,
                      facts->khugepaged.max_ptes_none);
    advise_opt_out(inquest->input, inquest->finding);
}

static void name_locks(struct inquest *inquest)
{
    add_cause(inquest, "locked_bytes", inquest->death->account.locked,
              "%s was locked memory, which is resident in full on any page size",
              show_bytes(inquest->death->account.locked).text);
    advise_in_words(&inquest->finding->steps,
                    "Have it lock less. Under mlockall every thread's stack and every mapping "
                    "counts in full, so give it fewer threads or smaller stacks (LimitSTACK=, "
                    "ulimit -s), or turn its locking off.");
}

static void name_binding(struct inquest *inquest)
{
    const struct facts *facts = inquest->input->facts;
    const struct numa_node *roomy = NULL;

    for (const struct numa_node *node = facts->nodes.node;
         node < END_OF(facts->nodes.node, facts->nodes.count); node++)
        if (!node_list_has(inquest->death->nodes, node->id) &&
            node->free + node->file > (roomy ? roomy->free + roomy->file : 0))
            roomy = node;
    if (!roomy || !is_part(inquest->death, roomy->free + roomy->file, LEAST_PART))
        return;
    add_cause(inquest, "other_node_free_bytes", roomy->free,
              "Node %s has %s free and %s of cache, which that binding keeps it from using",
              show_count(roomy->id).text, show_bytes(roomy->free).text,
              show_bytes(roomy->file).text);
    advise_in_words(
        &inquest->finding->steps, "%s Or size all that is bound there to fit those nodes.",
        inquest->death->by_cpuset
            ? "Let it use more nodes: widen its cpuset.mems (AllowedMemoryNodes= of a "
              "unit, --cpuset-mems of a container)."
            : "Let it use other nodes once its own are full: prefer the node instead of "
              "binding to it (numactl --preferred for --membind, NUMAPolicy=preferred).");
}

static void name_host_causes(struct inquest *inquest)
{
    const struct death *death = inquest->death;
    const struct memory_account *account = &death->account;
    const struct facts *facts = inquest->input->facts;
    struct steps *steps = &inquest->finding->steps;
    const double modest = floor(facts->memory.total / 100 / KIB);

    if (death->nodes)
        name_binding(inquest);
    if (is_part(death, account->idle_pool, LEAST_PART)) {
        add_cause(inquest, "idle_pool_bytes", account->idle_pool,
                  "%s of RAM lay idle in hugetlb pools", show_bytes(account->idle_pool).text);
        advise_in_words(steps, "Have a service use the pool, or shrink it in vm.nr_hugepages. The "
                               "finding hugetlb_pool has the step once the pool has stayed idle.");
    }
    if (!is_part(death, account->held_back, LEAST_PART))
        return;
    add_cause(inquest, "held_back_bytes", account->held_back,
              "The kernel held back %s as a reserve for itself (vm.min_free_kbytes is %s)",
              show_bytes(account->held_back).text,
              show_real(round(facts->sysctl.min_free / KIB)).text);
    if (!(facts->sysctl.min_free / KIB > 2 * modest) ||
        !advise_number(steps, "Lower that reserve to a hundredth of RAM:",
                       "/proc/sys/vm/min_free_kbytes", modest, round(facts->sysctl.min_free / KIB)))
        advise_number(steps, "Stop the kernel from raising that reserve for a while:",
                      "/proc/sys/vm/watermark_boost_factor", 0,
                      facts->sysctl.watermark_boost_factor);
}

static void name_other_memory(struct inquest *inquest)
{
    const struct death *death = inquest->death;
    const struct memory_account *account = &death->account;
    struct steps *steps = &inquest->finding->steps;

    if (is_part(death, account->page_tables, LARGE_PART)) {
        add_cause(inquest, "page_tables_bytes", account->page_tables, "Page tables took %s",
                  show_bytes(account->page_tables).text);
        advise_in_words(steps, "See whether many processes map one large segment, or one keeps "
                               "addresses that it has freed. The finding page_table_bloat tells "
                               "which while it runs.");
    }
    if (is_part(death, account->slab, LARGE_PART)) {
        add_cause(inquest, "slab_bytes", account->slab,
                  "The kernel's own objects took %s (unreclaimable slab)",
                  show_bytes(account->slab).text);
        advise(steps, "See which objects those are:", "slabtop --once --sort c", NULL);
    }
    if (is_part(death, account->shared, MOST)) {
        text_printf(&inquest->text, ". Shared memory and files in tmpfs took %s",
                    show_bytes(account->shared).text);
        evidence(inquest->finding, "shared_memory_bytes", account->shared);
    }
}

/* Returns whether THPs are still under suspicion. */
static bool say_part_of_thps(struct inquest *inquest, const struct measured_service *measured)
{
    const struct death *death = inquest->death;
    const double huge = death->account.huge;

    if (isnan(huge)) {
        text_put(&inquest->text,
                 inquest->has_cause ? "" : ". What part huge pages played is not known");
        return false;
    }
    if (!is_part(death, huge - or_zero(death->account.locked), LEAST_PART)) {
        text_put(&inquest->text, inquest->has_cause ? "" : ". Huge pages played no part");
        return false;
    }
    if (measured && measured->huge >= huge / 2) {
        if (!inquest->blames_thps)
            text_put(&inquest->text,
                     ". Huge pages played no part: it was measured to use its THPs");
        return false;
    }
    if (inquest->has_cause)
        return false;
    text_printf(&inquest->text,
                "%s %s in THPs. Whether it used all of that was not measured, and a program that "
                "does would die on base pages too",
                death->huge_is_exact ? ". It had" : ". Each had up to", show_bytes(huge).text);
    advise(&inquest->finding->steps,
           "Find out before you change a setting. This runs its command once on each page size, "
           "and shows the peak memory of both:",
           "thpmon compare --backing current,base --runs 1 -- COMMAND", NULL);
    return true;
}

static void advise_more_room(struct inquest *inquest)
{
    const struct death *death = inquest->death;
    const char *start =
        inquest->finding->steps.count ? "If it needs that memory, " : "It needs more memory: ";

    if (death->of_host || death->nodes)
        advise_in_words(&inquest->finding->steps,
                        "%smake the program smaller, or move other work off %s.", start,
                        death->of_host ? "this host" : "those nodes");
    else if (*death->scope || death->path)
        advise_in_words(&inquest->finding->steps, "%sraise its limit, or make the program smaller.",
                        start);
    else
        advise(&inquest->finding->steps,
               "The kernel's log tells what ran out:", "journalctl -k --grep oom-kill", NULL);
}

void explain_death(const struct rule_input *input, struct finding *finding, const char *what,
                   const struct death *death)
{
    struct inquest inquest = { input, finding, death };
    const struct measured_service *measured = measured_victim(&inquest);
    bool is_suspect = false;

    if (measured && is_part(death, measured->waste.bytes, LEAST_PART))
        name_waste(&inquest, measured);
    else if (is_part(death, death->collapsed, LEAST_PART))
        name_collapses(&inquest);
    inquest.blames_thps = inquest.has_cause;
    if (is_part(death, death->account.locked, MOST))
        name_locks(&inquest);
    if (death->of_host || death->nodes)
        name_host_causes(&inquest);
    name_other_memory(&inquest);
    is_suspect = say_part_of_thps(&inquest, measured);
    advise_more_room(&inquest);
    finding_set(finding, inquest.has_cause || is_suspect ? SEVERITY_WARNING : SEVERITY_INFO, "%s%s",
                what, text_string(&inquest.text));
    evidence(finding, "huge_bytes", is_suspect || death->huge_is_exact ? death->account.huge : NAN);
    text_free(&inquest.text);
}
