#include "probes/bench/session.h"

#define SWEEP_START (128 * KIB)
#define SWEEP_STEPS 43 /* to 2 GiB, in thirds of a power of two */
#define DEFAULT_PIECE (64 * KIB)
#define UNKNOWN_CACHE (32 * MIB)

/* A round starts no further experiment with less than the rest of its budget left. */
#define BUDGET_TO_START 0.7

extern const struct experiment memcpy_experiment, stream_experiment, stride_experiment,
    chase_experiment, fault_experiment, cow_experiment, first_touch_experiment, migrate_experiment;

const struct experiment *const experiments[] = {
    &memcpy_experiment, &stream_experiment, &stride_experiment,      &chase_experiment,
    &fault_experiment,  &cow_experiment,    &first_touch_experiment, &migrate_experiment,
};
const size_t experiment_count = LENGTH(experiments);
_Static_assert(LENGTH(experiments) <= MAX_EXPERIMENTS, "a request must hold them all");

const struct experiment *experiment_find(const char *name)
{
    for (size_t i = 0; i < experiment_count; i++)
        if (strcasecmp(experiments[i]->name, name) == 0)
            return experiments[i];
    return NULL;
}

bool experiment_lists(const char *const *cases, const char *name)
{
    while (*cases && !streq(*cases, name))
        cases++;
    return *cases;
}

/* Some experiments work on whole units, and on two at least. */
static double bytes_needed(const struct session *session, const struct experiment *experiment,
                           size_t size)
{
    double unit = (double)session->unit;

    return fmax(2, experiment->copies * ceil((double)size / unit)) * unit;
}

static bool is_wanted(const struct session *session)
{
    const char *const *name = session->experiment->cases;

    while (*name && !session_wants(session, *name))
        name++;
    return *name;
}

static void run_at(struct session *session, size_t size, size_t piece)
{
    session->size = size;
    session->piece = session->experiment->sweep == SWEEP_PIECE ? piece : 0;
    session->experiment->run(session);
}

/* Every size starts from memory of its own, so that one unlucky buffer does not spoil the rest. */
static void sweep_sizes(struct session *session)
{
    const struct experiment *experiment = session->experiment;

    for (int step = 0; step < SWEEP_STEPS && session_continues(session); step++) {
        size_t size = (size_t)((double)SWEEP_START * exp2(step / 3.0));

        if (session->request->size && size > session->request->size)
            return;
        if (size > 2 * MIB)
            session_release(session);
        if (bytes_needed(session, experiment, size) > session_room(session)) {
            session->size = size;
            for (const char *const *name = experiment->cases; *name; name++)
                session_skip(session, *name, experiment->swept_unit,
                             "this and larger sizes do not fit in memory");
            return;
        }
        run_at(session, size, 0);
    }
}

static void run_on_request(struct session *session)
{
    const struct bench_request *request = session->request;
    const struct experiment *experiment = session->experiment;
    size_t size = request->size ?: experiment->size ?: session->usual_size;

    session_release(session);
    while (!request->size && size > 4 * MIB &&
           bytes_needed(session, experiment, size) > session_room(session))
        size /= 2;
    if (request->sweep && experiment->sweep == SWEEP_SIZE) {
        sweep_sizes(session);
    } else if (request->sweep && experiment->sweep == SWEEP_PIECE) {
        for (size_t piece = session->host.page_size;
             piece <= MIN(4 * session->unit, size / 2) && session_continues(session); piece *= 2)
            run_at(session, size, piece);
    } else {
        run_at(session, size, request->piece ?: MAX(DEFAULT_PIECE, session->host.page_size));
    }
}

/* Experiments share the round's buffers, so only the first pays for faulting them in. */
static void run_in_round(struct session *session)
{
    const struct experiment *experiment = session->experiment;
    size_t size;

    if (!experiment->faults_first && !session_fill_first(session, NULL, NULL))
        return;
    size = session->usual_size / experiment->copies;
    run_at(session, MIN(size, experiment->size ?: size),
           MAX(DEFAULT_PIECE, session->host.page_size));
}

static int check_request(struct session *session, char *error)
{
    const struct bench_request *request = session->request;
    double room = session_room(session);

    if (request->piece % session->host.page_size) {
        snprintf(error, REASON_SIZE, "--piece must be a multiple of the page size, %s",
                 show_bytes((double)session->host.page_size).text);
        return -EINVAL;
    }
    for (size_t i = 0; i < request->count; i++) {
        const struct experiment *experiment = request->experiment[i];
        bool swept = request->sweep && experiment->sweep == SWEEP_SIZE;
        double needed = bytes_needed(session, experiment, (swept ? 0 : request->size) ?: 4 * MIB);

        if (swept && request->size && request->size < SWEEP_START) {
            snprintf(error, REASON_SIZE, "a sweep starts at %s: use a larger --size",
                     show_bytes(SWEEP_START).text);
            return -EINVAL;
        }
        if (needed > room) {
            snprintf(error, REASON_SIZE,
                     "%s needs %s for each backing, and there is memory for %s each: use a smaller "
                     "--size or fewer backings",
                     experiment->name, show_bytes(needed).text, show_bytes(fmax(room, 0)).text);
            return -ENOMEM;
        }
    }
    return 0;
}

static bool admit_round(struct session *session)
{
    size_t unit = session->unit;

    if (!guard_admit(session->guard, session->root, &session->placement, session->arm_count,
                     &session->usual_size))
        return false;
    session->usual_size -= session->usual_size % (2 * unit);
    if (!session->usual_size)
        guard_stop(session->guard, SKIP_MEMORY, "a round may take less than two huge pages of %s",
                   show_bytes((double)unit).text);
    return session->usual_size;
}

/* A page size that cannot be used must not make the other backings work in gigabytes. */
static void choose_unit(struct session *session)
{
    bool thp_fits = !session->guard || session->host.thp_size <= SMALLEST_ROUND_BUFFER;

    session->unit = MAX(2 * MIB, thp_fits ? session->host.thp_size : 0);
    for (struct arm *arm = session->arms; arm < session->arms + session->arm_count; arm++) {
        if (arm->backing.page_size <= session->unit ||
            backing_ruled_out(session->root, &arm->backing, 1, arm->reason))
            continue;
        if (session->guard && arm->backing.page_size > SMALLEST_ROUND_BUFFER / 2)
            FORMAT(arm->reason, "pages of this size are too large for a scheduled round");
        else
            session->unit = arm->backing.page_size;
    }
}

static int open_session(struct session *session, char *error)
{
    uint64_t caches[CACHE_LEVELS];
    struct backings backings;
    int r;

    host_read(session->root, &session->host);
    r = backings_parse(session->root, &session->host, session->request->backings, &backings, error);
    if (r < 0)
        return -EINVAL;
    for (; session->arm_count < backings.count; session->arm_count++) {
        backings.backing[session->arm_count].fixed_pool = true;
        session->arms[session->arm_count] = (struct arm){
            .number = session->arm_count,
            .backing = backings.backing[session->arm_count],
            .huge_ratio = NAN,
        };
    }
    choose_unit(session);
    session->cache = host_caches(session->root, caches) ?: UNKNOWN_CACHE;
    session->usual_size = MIN(MAX(roundup(4 * session->cache, 4 * MIB), 128 * MIB), 512 * MIB);
    return session->guard ? 0 : check_request(session, error);
}

int bench_run(const struct bench_request *request, struct root *root, char error[REASON_SIZE])
{
    CLEANUP(free_pointer) struct session *session = check_alloc(calloc(1, sizeof *session));
    struct guard *guard = request->guard;
    int r;

    session->request = request;
    session->root = root;
    session->guard = guard;
    session->random = request->seed;
    r = open_session(session, error);
    if (r < 0 || (guard && !admit_round(session)))
        return r;
    if (!guard)
        placement_choose(&session->placement, root, 0.05, false, "");
    pin_to_cpu(session->placement.cpu[0]);
    pmu_open(&session->pmu, hardware_events);
    for (size_t i = 0; i < request->count && session_continues(session); i++) {
        if (guard && i > 0 && guard_spent(guard) > BUDGET_TO_START)
            break;
        session->experiment = request->experiment[i];
        if (!is_wanted(session))
            continue;
        if (guard)
            run_in_round(session);
        else
            run_on_request(session);
        if (request->on_finished && session_continues(session))
            request->on_finished(request->data, session->experiment);
    }
    session_release(session);
    pmu_close(&session->pmu);
    return 0;
}
