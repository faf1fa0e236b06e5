/* Moves pages between two nodes, and copies them in user space to show what is possible. */
#include <numaif.h>

#include "probes/bench/paired.h"

#define DEFAULT_THREADS 8
#define RETRIES 10 /* a page can be locked or on a per-CPU list for a moment */

struct migrate {
    struct session *session;
    struct team team;
    size_t chunk, chunks; /* a chunk is a huge page's worth */
    int nodes[2];
    size_t per_call;       /* pages; 0 for a chunk's */
    double copy_bandwidth; /* of one thread on the first backing */
    void **addresses;      /* these three have a chunk's pages for each member */
    int *targets, *status;
    struct contender *contender; /* the step at hand */
    size_t pair;
    struct {
        double cpu, pages, moved;
        int error;
    } moves[MAX_BACKINGS];
    double member_cpu[MAX_THREADS];
};

static size_t pages_in_unit(const struct migrate *migrate, const struct contender *contender)
{
    return migrate->chunk / contender->backing.page_size;
}

static char *unit_of(const struct migrate *migrate, unsigned member)
{
    size_t chunk = (migrate->pair * migrate->team.size + member) % migrate->chunks;

    return migrate->contender->buffer.data + chunk * migrate->chunk;
}

/* Each base page starts with its own number. */
static void stamp(const struct migrate *migrate, const struct contender *contender)
{
    for (size_t at = 0; at < migrate->chunks * migrate->chunk;
         at += migrate->session->host.page_size)
        memset(mempcpy(contender->buffer.data + at, &at, sizeof at), (char)(at >> 12),
               migrate->session->host.page_size - sizeof at);
}

static bool is_stamped(const struct migrate *migrate, const char *data, size_t bytes)
{
    size_t page = migrate->session->host.page_size;

    for (size_t at = 0; at < bytes; at += page) {
        const char *rest = data + at + sizeof at;

        if (memcmp(data + at, &at, sizeof at) != 0 || *rest != (char)(at >> 12) ||
            memcmp(rest, rest + 1, page - sizeof at - 1) != 0)
            return false;
    }
    return true;
}

static void ask_nodes(struct migrate *migrate, size_t count)
{
    if (move_pages(0, count, migrate->addresses, NULL, migrate->status, 0) < 0)
        migrate->moves[migrate->contender->number].error = errno;
}

/* One address for each page of the backing, each bound for the node that it is not on. */
static void choose_targets(struct paired_case *paired, struct contender *contender, size_t pair)
{
    struct migrate *migrate = paired->data;
    size_t pages = pages_in_unit(migrate, contender), count = pages * migrate->team.size;

    migrate->contender = contender;
    migrate->pair = pair;
    for (size_t i = 0; i < count; i++)
        migrate->addresses[i] =
            unit_of(migrate, (unsigned)(i / pages)) + i % pages * contender->backing.page_size;
    ask_nodes(migrate, count);
    for (size_t i = 0; i < count; i++)
        migrate->targets[i] = migrate->nodes[migrate->status[i] == migrate->nodes[0]];
}

static void move_unit(void *data, unsigned member)
{
    struct migrate *migrate = data;
    size_t pages = pages_in_unit(migrate, migrate->contender),
           per_call = migrate->per_call ?: pages;
    double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID);

    for (size_t i = member * pages; i < (member + 1) * pages; i += per_call) {
        for (int attempt = 0; attempt < RETRIES; attempt++) {
            bool moved = move_pages(0, per_call, &migrate->addresses[i], &migrate->targets[i],
                                    &migrate->status[i], MPOL_MF_MOVE) == 0;

            if (moved && !memcmp(&migrate->status[i], &migrate->targets[i], per_call * sizeof(int)))
                break;
        }
    }
    migrate->member_cpu[member] += clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

static void move(struct paired_case *paired, struct contender *contender, size_t pair)
{
    struct migrate *migrate = paired->data;

    (void)contender, (void)pair;
    team_run(&migrate->team, move_unit, migrate);
}

static void count_arrivals(struct paired_case *paired, struct contender *contender, size_t pair)
{
    struct migrate *migrate = paired->data;
    size_t count = pages_in_unit(migrate, contender) * migrate->team.size;

    (void)pair;
    ask_nodes(migrate, count);
    migrate->moves[contender->number].pages += (double)count;
    for (size_t i = 0; i < count; i++)
        migrate->moves[contender->number].moved += migrate->status[i] == migrate->targets[i];
    for (unsigned member = 0; member < migrate->team.size; member++) {
        migrate->moves[contender->number].cpu += migrate->member_cpu[member];
        migrate->member_cpu[member] = 0;
    }
}

static void add_details(const struct paired_case *paired, double cpu, struct result *result)
{
    const struct migrate *migrate = paired->data;
    double rate = result->value.estimate;

    figures_set(&result->details, "huge_page_seconds", (double)migrate->chunk / rate);
    figures_set(&result->details, "cpu_seconds_per_byte",
                cpu / paired->work / (double)paired->done);
    figures_set(&result->details, "copy_bandwidth_ratio", rate / migrate->copy_bandwidth);
}

static void conclude_move(struct paired_case *paired, struct contender *contender,
                          struct result *result)
{
    const struct migrate *migrate = paired->data;
    double moved =
        migrate->moves[contender->number].moved / migrate->moves[contender->number].pages;

    add_details(paired, migrate->moves[contender->number].cpu, result);
    if (migrate->moves[contender->number].error) {
        result_void(result, STATUS_SKIPPED, "move_pages: %s",
                    strerror(migrate->moves[contender->number].error));
        moved = NAN;
    } else if (!is_stamped(migrate, contender->buffer.data, migrate->chunks * migrate->chunk)) {
        paired_fail(result, "a page lost its content");
    } else if (moved < 1) {
        result_void(
            result, STATUS_SKIPPED,
            "only %.0f%% of the pages moved: node %d or %d has too few free pages of this size",
            floor(100 * moved), migrate->nodes[0], migrate->nodes[1]);
    } else if (contender->backing.kind == BACKING_THP && contender->huge_ratio < 1) {
        FORMAT(result->reason, "%.0f%% of the buffer did not stay huge",
               ceil(100 - 100 * contender->huge_ratio));
    }
    if (result->status != STATUS_OK)
        result->details.count = 0;
    figures_set(&result->details, "moved_ratio", moved);
}

/* The first half of the buffer is copied to the second, each huge page by all threads together. */
static void copy_part(void *data, unsigned member)
{
    struct migrate *migrate = data;
    size_t half = migrate->chunks / 2, lines = migrate->chunk / 64, size = migrate->team.size;
    size_t from = lines * member / size * 64, to = lines * (member + 1) / size * 64;
    char *source = migrate->contender->buffer.data + migrate->pair % half * migrate->chunk;

    memcpy(source + half * migrate->chunk + from, source + from, to - from);
}

/* Threads spin while they wait for each other, so each costs its CPU for the whole step. */
static void conclude_copy(struct paired_case *paired, struct contender *contender,
                          struct result *result)
{
    struct migrate *migrate = paired->data;
    size_t half = migrate->chunks / 2;

    if (isnan(migrate->copy_bandwidth))
        migrate->copy_bandwidth = result->value.estimate;
    add_details(paired,
                migrate->team.size * (double)paired->done * paired->work / result->value.estimate,
                result);
    if (!is_stamped(migrate, contender->buffer.data + half * migrate->chunk,
                    MIN(half, paired->done) * migrate->chunk))
        paired_fail(result, "the copy differs from its source");
    stamp(migrate, contender);
}

static void copy(struct paired_case *paired, struct contender *contender, size_t pair)
{
    struct migrate *migrate = paired->data;

    migrate->contender = contender;
    migrate->pair = pair;
    team_run(&migrate->team, copy_part, migrate);
}

static void run_with_team(struct migrate *migrate, struct paired_case paired, unsigned threads)
{
    struct session *session = migrate->session;

    paired.unit = BYTES_PER_SECOND;
    paired.threads = threads;
    paired.data = migrate;
    paired.cached = true;
    if (session_team(session, &migrate->team, threads, session->placement.cpu, paired.name))
        paired_run(session, &paired);
    team_stop(&migrate->team);
}

/* Every page goes there and back. */
static void run_move(struct migrate *migrate, const char *name, size_t per_call, unsigned threads)
{
    size_t pairs = MAX(8, 2 * howmany(migrate->chunks, MAX(threads, 1)));

    migrate->per_call = per_call;
    memset(migrate->moves, 0, sizeof migrate->moves);
    if (migrate->nodes[1] < 0)
        session_skip(migrate->session, name, BYTES_PER_SECOND, "needs two NUMA nodes with memory");
    else
        run_with_team(migrate,
                      (struct paired_case){ .name = name,
                                            .work = (double)(migrate->chunk * threads),
                                            .pairs = pairs,
                                            .least_pairs = pairs,
                                            .prepare = choose_targets,
                                            .step = move,
                                            .finish = count_arrivals,
                                            .conclude = conclude_move },
                      threads);
}

/* The copy goes from node to node, as a migration's would. Pages that cannot move stay local. */
static void send_destination_away(const struct migrate *migrate, const struct contender *contender)
{
    size_t half = migrate->chunks / 2 * migrate->chunk;

    for (size_t at = half; migrate->nodes[1] >= 0 && at < 2 * half; at += migrate->chunk) {
        size_t pages = pages_in_unit(migrate, contender);

        for (size_t i = 0; i < pages; i++) {
            migrate->addresses[i] = contender->buffer.data + at + i * contender->backing.page_size;
            migrate->targets[i] = migrate->nodes[1];
        }
        move_pages(0, pages, migrate->addresses, migrate->targets, migrate->status, MPOL_MF_MOVE);
    }
}

static void run_cases(struct migrate *migrate, unsigned most_threads)
{
    FOR_CONTENDERS (contender, migrate->session) {
        stamp(migrate, contender);
        send_destination_away(migrate, contender);
    }
    for (unsigned threads = 1;; threads = MIN(2 * threads, most_threads)) {
        run_with_team(migrate,
                      (struct paired_case){ .name = "parallel-copy",
                                            .work = (double)migrate->chunk,
                                            .feeds_other_cases = threads == 1,
                                            .step = copy,
                                            .conclude = conclude_copy },
                      threads);
        if (threads == most_threads)
            break;
    }
    run_move(migrate, "single", 1, 1);
    run_move(migrate, "batch", 0, 1);
    run_move(migrate, "parallel", 0, (unsigned)MIN(most_threads, migrate->chunks));
}

static void run(struct session *session)
{
    struct migrate migrate = { .session = session, .chunk = session->chunk, .copy_bandwidth = NAN };
    unsigned threads =
        session->request->threads ?: (unsigned)MIN(session->placement.count, DEFAULT_THREADS);
    size_t pages = threads * (migrate.chunk / session->host.page_size);

    migrate.chunks = MAX(2, session->size / migrate.chunk);
    migrate.nodes[0] = nearest_memory_node(session->placement.cpu[0], -1);
    migrate.nodes[1] = nearest_memory_node(session->placement.cpu[0], migrate.nodes[0]);
    migrate.addresses = check_alloc(calloc(pages, sizeof *migrate.addresses));
    migrate.targets = check_alloc(calloc(pages, sizeof *migrate.targets));
    migrate.status = check_alloc(calloc(pages, sizeof *migrate.status));
    session_map(session, migrate.chunks * migrate.chunk);
    if (session_fill(session, migrate.chunks * migrate.chunk))
        run_cases(&migrate, threads);
    session_release(session);
    free(migrate.addresses);
    free(migrate.targets);
    free(migrate.status);
}

const struct experiment migrate_experiment = {
    .name = "migrate",
    .summary = "moving pages between nodes, against copying them",
    .cases = (const char *const[]){ "parallel-copy", "single", "batch", "parallel", NULL },
    .headlines = (const char *const[]){ "parallel-copy", "batch", NULL },
    .run = run,
    .copies = 1,
    .spans_nodes = true,
    .faults_first = true,
};
