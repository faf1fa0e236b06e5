#include "probes/bench/fill.h"

#define SWEEP_START (128 * KIB)
#define SWEEP_STEPS 43 /* to 2 GiB, in thirds of a power of two */

/* Some experiments work on whole chunks, and on two at least. */
static double bytes_needed(const struct session *session, const struct experiment *experiment,
                           size_t size)
{
    double chunk = (double)session->chunk;

    return fmax(2, experiment->copies * ceil((double)size / chunk)) * chunk;
}

static bool is_wanted(const struct session *session)
{
    const char *const *name = session->experiment->cases;

    while (*name && !session_wants(session, *name))
        name++;
    return *name;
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
        session_run(session, size, 0);
    }
}

static void run_experiment(struct session *session)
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
             piece <= MIN(4 * session->chunk, size / 2) && session_continues(session); piece *= 2)
            session_run(session, size, piece);
    } else {
        session_run(session, size, request->piece);
    }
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
    for (size_t i = 0; i < request->selection.count; i++) {
        const struct experiment *experiment = request->selection.experiment[i];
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

int bench_run(const struct bench_request *request, struct root *root, char error[REASON_SIZE])
{
    CLEANUP(free_pointer) struct session *session = session_open(request, root, error);
    int r = session ? check_request(session, error) : -EINVAL;

    if (r < 0)
        return r;
    placement_choose(&session->placement, root, 0.05, false, "");
    pin_to_cpu(session->placement.cpu[0]);
    session->meter = load_meter_new(root);
    pmu_open(&session->pmu, hardware_events);
    for (size_t i = 0; i < request->selection.count && session_continues(session); i++) {
        session->experiment = request->selection.experiment[i];
        if (is_wanted(session))
            run_experiment(session);
    }
    session_release(session);
    pmu_close(&session->pmu);
    return 0;
}
