/* Threads on several nodes first touch interleaved pieces of one array. A huge page lands whole on
 * the node of whoever comes first. */
#include <numaif.h>

#include "probes/bench/paired.h"

#define PASSES 8

struct first_touch {
    struct session *session;
    struct team team;
    int cpu[MAX_CPUS], node[MAX_THREADS]; /* a member's node is -1 if it has no memory */
    struct contender *contender;
    double locality[MAX_BACKINGS][PASSES];
    char no_locality[REASON_SIZE];
    atomic_bool wrong[MAX_BACKINGS];
};

static unsigned owner(const struct first_touch *shared, size_t offset)
{
    return (unsigned)(offset / shared->session->piece % shared->team.size);
}

static void touch_pieces(void *data, unsigned member)
{
    const struct first_touch *shared = data;
    const struct session *session = shared->session;
    volatile char *bytes = shared->contender->buffer.data;

    for (size_t from = member * session->piece; from < session->size;
         from += shared->team.size * session->piece)
        for (size_t at = from; at < MIN(from + session->piece, session->size);
             at += session->host.page_size)
            bytes[at] = 1;
}

static void read_pieces(void *data, unsigned member)
{
    struct first_touch *shared = data;
    const struct session *session = shared->session;

    for (size_t from = member * session->piece; from < session->size;
         from += shared->team.size * session->piece) {
        size_t bytes = MIN(session->piece, session->size - from), sums[4] = { 0 };
        const size_t *words = (const void *)(shared->contender->buffer.data + from);

        for (size_t i = 0; i < howmany(bytes, sizeof *words); i += LENGTH(sums))
            for (size_t lane = 0; lane < LENGTH(sums); lane++)
                sums[lane] += words[i + lane];
        if (sums[0] + sums[1] + sums[2] + sums[3] != howmany(bytes, session->host.page_size))
            shared->wrong[shared->contender->number] = true;
    }
}

static void refresh(struct paired_case *paired, struct contender *contender, size_t pair)
{
    (void)pair;
    session_refresh(paired->session, contender, 0);
}

static void step(struct paired_case *paired, struct contender *contender, size_t pair)
{
    struct first_touch *shared = paired->data;

    (void)pair;
    shared->contender = contender;
    team_run(&shared->team, paired->faults ? touch_pieces : read_pieces, shared);
    contender->buffer.touched = paired->session->size;
}

static void ask_locality(struct paired_case *paired, struct contender *contender, size_t pair)
{
    struct first_touch *shared = paired->data;
    size_t page = paired->session->host.page_size, pages = howmany(paired->session->size, page);
    double local = 0, counted = 0;
    void *addresses[1024];
    int nodes[LENGTH(addresses)];

    for (size_t first = 0; first < pages && !*shared->no_locality; first += LENGTH(addresses)) {
        size_t count = MIN(pages - first, LENGTH(addresses));

        for (size_t i = 0; i < count; i++)
            addresses[i] = contender->buffer.data + (first + i) * page;
        if (move_pages(0, count, addresses, NULL, nodes, 0) < 0) {
            FORMAT(shared->no_locality, "move_pages: %s", strerror(errno));
            return;
        }
        for (size_t i = 0; i < count; i++) {
            int own = shared->node[owner(shared, (first + i) * page)];

            counted += own >= 0 && nodes[i] >= 0;
            local += own >= 0 && nodes[i] == own;
        }
    }
    shared->locality[contender->number][pair] = local / counted;
}

static void conclude(struct paired_case *paired, struct contender *contender, struct result *result)
{
    struct first_touch *shared = paired->data;

    if (paired->faults) {
        shared->contender = contender;
        team_run(&shared->team, read_pieces, shared);
        figures_set(&result->details, "touch_seconds", paired->work / result->value.estimate);
    }
    if (shared->wrong[contender->number])
        paired_fail(result, "a piece does not hold what its thread wrote");
}

static void report_locality(struct first_touch *shared)
{
    struct session *session = shared->session;

    for (size_t i = 0; i < session->contender_count; i++) {
        struct result result = session_result(session, &session->contenders[i], "locality", RATIO);

        result.threads = shared->team.size;
        if (*shared->no_locality)
            result_void(&result, STATUS_SKIPPED, "%s", shared->no_locality);
        else if (result.status == STATUS_OK)
            result_summarise(&result,
                             &(struct pairs){ .values = shared->locality[i], .count = PASSES });
        session_emit(session, &result);
    }
}

static void find_nodes(struct first_touch *shared)
{
    int first = -1;

    FORMAT(shared->no_locality, "needs threads on two NUMA nodes with memory");
    for (unsigned member = 0; member < shared->team.size; member++) {
        int node = memory_node_of(shared->cpu[member % shared->session->placement.count]);

        shared->node[member] = node;
        if (first < 0)
            first = node;
        else if (node >= 0 && node != first)
            *shared->no_locality = '\0';
    }
}

static void run(struct session *session)
{
    struct first_touch shared = { .session = session };
    size_t nodes = placement_spread(&session->placement, shared.cpu);
    unsigned threads = session->request->threads ?: (unsigned)MIN(MAX(nodes, 2), MAX_THREADS);
    struct paired_case paired = { .name = "touch",
                                  .unit = BYTES_PER_SECOND,
                                  .work = (double)session->size,
                                  .threads = threads,
                                  .data = &shared,
                                  .pairs = PASSES,
                                  .least_pairs = PASSES,
                                  .faults = true,
                                  .cpu_times = true,
                                  .feeds_other_cases = true,
                                  .prepare = refresh,
                                  .step = step,
                                  .finish = ask_locality,
                                  .conclude = conclude };

    if (session->piece > session->size / threads) {
        for (const char *const *name = session->experiment->cases; *name; name++)
            session_skip(session, *name, streq(*name, "locality") ? RATIO : BYTES_PER_SECOND,
                         "the size does not hold a piece for each thread");
        return;
    }

    /* A round takes the huge pages one at a time first: the threads cannot stop halfway. */
    session_map(session, session->size);
    if ((!session->guard || session_fill(session, session->size)) &&
        session_team(session, &shared.team, threads, shared.cpu, paired.name)) {
        find_nodes(&shared);
        if (paired_run(session, &paired)) {
            report_locality(&shared);
            paired.name = "read";
            paired.faults = paired.feeds_other_cases = false;
            paired.pairs = (size_t)4 * PASSES;
            paired.prepare = paired.finish = NULL;
            paired_run(session, &paired);
        }
    }
    team_stop(&shared.team);
    session_release(session);
}

static const char *const cases[] = { "touch", "locality", "read", NULL };

const struct experiment first_touch_experiment = {
    .name = "first-touch",
    .summary = "where pages land when threads on several nodes touch interleaved pieces",
    .cases = cases,
    .headlines = cases,
    .run = run,
    .size = 64 * MIB,
    .copies = 1,
    .sweep = SWEEP_PIECE,
    .spans_nodes = true,
    .faults_first = true,
};
