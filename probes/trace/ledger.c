#include "probes/trace/ledger.h"

#include "lib/hash.h"
#include "probes/cgroup/cgroups.h"

/* Prometheus looks back five minutes: one that was away much longer has no use for a zero. */
#define SCRAPER_MEMORY 900

const char *const kind_names[KINDS] = { "compaction", "reclaim", "memcg_reclaim", "collapse" };

static void add_tally(struct tally *sum, struct tally more)
{
    sum->count += more.count;
    sum->nanoseconds += more.nanoseconds;
}

static bool is_empty(struct tally tally)
{
    return !tally.count && !tally.nanoseconds;
}

static double seconds_of(struct tally tally)
{
    return (double)tally.nanoseconds / 1e9;
}

/* In seconds. A collapse is not timed, and weighs as much as a stall of 10 ms. */
static double weight(const struct account *account)
{
    return account->kind == KIND_COLLAPSE ? (double)account->total.count / 100
                                          : seconds_of(account->total);
}

static int heaviest_first(const void *a, const void *b)
{
    return (weight(a) < weight(b)) - (weight(a) > weight(b));
}

void ledger_free(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->count; i++) {
        free(ledger->accounts[i].comm);
        free(ledger->accounts[i].cgroup);
    }
    free(ledger->accounts);
}

/* An idle account goes before any other, or the heavy tasks of the past would keep all the rows. */
static double claim_to_row(const struct ledger *ledger, const struct account *account)
{
    bool idle = is_empty(account->unsettled) && ledger->settled - account->active > ledger->expiry;

    return account->born ? INFINITY : idle ? -1 / weight(account) : weight(account);
}

/* Closes an account without a series. There is one, as series are fewer than rows. */
static struct account *make_room(struct ledger *ledger)
{
    struct account *lightest = ledger->accounts;

    for (struct account *other = lightest; other < ledger->accounts + ledger->count; other++)
        if (claim_to_row(ledger, other) < claim_to_row(ledger, lightest))
            lightest = other;
    add_tally(&ledger->rest[lightest->kind], lightest->total);
    add_tally(&ledger->rest_series[lightest->kind], lightest->unsettled);
    free(lightest->comm);
    free(lightest->cgroup);
    return lightest;
}

static struct account *find_account(struct ledger *ledger, enum kind kind, const char *comm,
                                    const char *cgroup)
{
    uint64_t hash = hash_bytes(hash_bytes(kind, comm, strlen(comm)), cgroup, strlen(cgroup));
    struct account *account;

    for (size_t i = 0; i < ledger->count; i++) {
        account = &ledger->accounts[i];
        if (account->hash == hash && account->kind == kind && streq(account->comm, comm) &&
            streq(account->cgroup, cgroup))
            return account;
    }
    if (!ledger->accounts)
        ledger->accounts = check_alloc(malloc(TRACER_KEPT_TASKS * sizeof *account));
    account =
        ledger->count < TRACER_KEPT_TASKS ? &ledger->accounts[ledger->count++] : make_room(ledger);
    *account =
        (struct account){ kind, check_alloc(strdup(comm)), check_alloc(strdup(cgroup)), hash };
    return account;
}

void ledger_add(struct ledger *ledger, enum kind kind, const char *comm, const char *cgroup,
                struct tally tally)
{
    CLEANUP(text_free) struct text clean_comm = { 0 }, clean_cgroup = { 0 };
    struct account *account;

    text_clean(&clean_comm, comm);
    text_clean(&clean_cgroup, cgroup);
    account = find_account(ledger, kind, text_string(&clean_comm), text_string(&clean_cgroup));
    add_tally(&account->total, tally);
    add_tally(&account->unsettled, tally);
}

void ledger_add_unnamed(struct ledger *ledger, enum kind kind, struct tally tally)
{
    add_tally(&ledger->rest[kind], tally);
    add_tally(&ledger->rest_series[kind], tally);
}

/* A series is never taken away to make room, as that would lose counts between scrapes. So that a
 * crowd of light tasks cannot shut out a heavy one, the later places ask for more. */
static bool earns_series(const struct account *account, unsigned used, unsigned limit)
{
    double needed = 4 * used >= 3 * limit ? 1 : 2 * used >= limit ? 0.1 : 0;

    return used < limit && weight(account) >= needed;
}

void ledger_settle(struct ledger *ledger, double now)
{
    const unsigned limit[2] = { ledger->max_series, ledger->max_series / 2 };
    unsigned used[2] = { 0, 0 };
    bool any_contender = false;

    ledger->settled = now;
    for (size_t i = 0; i < ledger->count; i++) {
        struct account *account = &ledger->accounts[i];

        if (!is_empty(account->unsettled)) {
            account->active = now;
            any_contender |= !account->born;
        } else if (now - account->active > ledger->expiry) {
            account->born = 0;
        }
        used[account->kind == KIND_COLLAPSE] += account->born != 0;
    }
    if (any_contender)
        qsort(ledger->accounts, ledger->count, sizeof *ledger->accounts, heaviest_first);
    for (size_t i = 0; i < ledger->count; i++) {
        struct account *account = &ledger->accounts[i];
        bool pool = account->kind == KIND_COLLAPSE;

        if (is_empty(account->unsettled))
            continue;
        if (!account->born && earns_series(account, used[pool], limit[pool])) {
            account->born = ledger->scrapes + 1;
            account->series = (struct tally){ 0 };
            used[pool]++;
        }
        add_tally(account->born ? &account->series : &ledger->rest_series[account->kind],
                  account->unsettled);
        account->unsettled = (struct tally){ 0 };
    }
}

/* Notes a scrape, and returns the number of this scraper's last one. A stranger has no earlier
 * sample of anything, so it counts as having seen all. */
static uint64_t note_scrape(struct ledger *ledger, const char *name, double now)
{
    uint64_t hash = hash_bytes(0, name, strlen(name)), last = UINT64_MAX;
    struct scraper *slot = ledger->scrapers;

    for (struct scraper *other = slot; other < ledger->scrapers + LEDGER_SCRAPERS; other++) {
        if (other->scrape && other->hash == hash) {
            slot = other;
            last = now - slot->came < SCRAPER_MEMORY ? slot->scrape : last;
            break;
        }
        if (other->scrape < slot->scrape)
            slot = other;
    }
    *slot = (struct scraper){ hash, ++ledger->scrapes, now };
    return last;
}

static void add_series(struct snapshot *snapshot, enum kind kind, const char *comm,
                       const char *cgroup, struct tally tally)
{
    const char *const *labels = LABELS(kind_names[kind], comm, cgroup);

    if (*cgroup)
        cgroup_add_info(cgroup, snapshot);
    if (kind == KIND_COLLAPSE) {
        snapshot_count(snapshot, M_TASK_COLLAPSES, labels + 1, tally.count);
        return;
    }
    snapshot_count(snapshot, M_TASK_STALLS, labels, tally.count);
    snapshot_real(snapshot, M_TASK_STALL_SECONDS, labels, seconds_of(tally));
}

void ledger_collect(struct ledger *ledger, struct snapshot *snapshot, const bool traced[KINDS],
                    const char *scraper, double now)
{
    uint64_t seen = scraper ? note_scrape(ledger, scraper, now) : UINT64_MAX;

    for (enum kind kind = 0; kind < KINDS; kind++)
        if (traced[kind])
            add_series(snapshot, kind, "", "", ledger->rest_series[kind]);
    for (size_t i = 0; i < ledger->count; i++) {
        const struct account *account = &ledger->accounts[i];

        if (account->born)
            add_series(snapshot, account->kind, account->comm, account->cgroup,
                       account->born > seen ? (struct tally){ 0 } : account->series);
    }
}

static int longest_first(const void *a, const void *b)
{
    const struct staller *left = a, *right = b;

    return (left->seconds < right->seconds) - (left->seconds > right->seconds);
}

struct staller *ledger_stallers(const struct ledger *ledger, size_t *count)
{
    struct staller *stallers = check_alloc(calloc(ledger->count + STALL_KINDS, sizeof *stallers));

    *count = 0;
    for (size_t i = 0; i < ledger->count; i++) {
        const struct account *account = &ledger->accounts[i];

        if (account->kind != KIND_COLLAPSE)
            stallers[(*count)++] =
                (struct staller){ kind_names[account->kind], account->comm, account->cgroup,
                                  account->total.count, seconds_of(account->total) };
    }
    for (enum kind kind = 0; kind < STALL_KINDS; kind++)
        if (!is_empty(ledger->rest[kind]))
            stallers[(*count)++] =
                (struct staller){ kind_names[kind], "", "", ledger->rest[kind].count,
                                  seconds_of(ledger->rest[kind]) };
    qsort(stallers, *count, sizeof *stallers, longest_first);
    return stallers;
}
