#include "daemon/serve/tracing.h"

#include "lib/log.h"

struct tracing {
    struct tracer *tracer; /* NULL if it could not start, and then `note` says why */
    sd_event_source *events;
    char note[REASON_SIZE];
};

static bool is_wanted(const struct settings *settings)
{
    return settings->trace && !*settings->root;
}

static struct trace_config config_of(const struct settings *settings)
{
    return (struct trace_config){
        .threshold = settings->trace_threshold,
        .event_rate = settings->trace_event_rate,
        .max_series = settings->trace_series,
        .expiry = settings->trace_expiry,
        .fallbacks = settings->trace_fallbacks,
    };
}

struct tracer *open_tracer(const struct settings *settings, char note[REASON_SIZE])
{
    const struct trace_config config = config_of(settings);

    *note = '\0';
    return is_wanted(settings) ? tracer_open(&config, note) : NULL;
}

struct tracer *daemon_tracer(const struct daemon *daemon)
{
    return daemon->tracing ? daemon->tracing->tracer : NULL;
}

static int on_events(sd_event_source *source, int fd, uint32_t ready, void *tracer)
{
    (void)source, (void)fd, (void)ready;
    tracer_read(tracer);
    return 0;
}

static int start(struct daemon *daemon)
{
    struct tracing *tracing;
    int r;

    if (!is_wanted(daemon->settings))
        return 0;
    tracing = daemon->tracing = check_alloc(calloc(1, sizeof *tracing));
    tracing->tracer = open_tracer(daemon->settings, tracing->note);
    if (!tracing->tracer) {
        log_message(LOG_WARNING, "not tracing stalls: %s", tracing->note);
        return 0;
    }
    if (*tracing->note)
        log_message(LOG_INFO, "tracing without %s", tracing->note);
    r = sd_event_add_io(daemon->loop, &tracing->events, tracer_fd(tracing->tracer), EPOLLIN,
                        on_events, tracing->tracer);
    return r < 0 ? log_error(EXIT_FAILURE, "cannot watch for stalls: %s", strerror(-r)) : 0;
}

static void collect(struct daemon *daemon, struct snapshot *snapshot, const char *scraper)
{
    struct tracer *tracer = daemon_tracer(daemon);
    double began = monotonic();

    if (!daemon->tracing)
        return;
    if (tracer)
        tracer_collect(tracer, snapshot, scraper);
    snapshot_count(snapshot, M_COLLECTOR_SUCCESS, LABELS("trace"), tracer != NULL);
    snapshot_real(snapshot, M_COLLECTOR_DURATION, LABELS("trace"),
                  round((monotonic() - began) * 1e9) / 1e9);
}

static void reload(struct daemon *daemon)
{
    const struct trace_config config = config_of(daemon->settings);

    if (daemon_tracer(daemon))
        tracer_adjust(daemon_tracer(daemon), &config);
}

static void stop(struct daemon *daemon)
{
    if (!daemon->tracing)
        return;
    sd_event_source_disable_unref(daemon->tracing->events);
    tracer_close(&daemon->tracing->tracer);
    free(daemon->tracing);
}

const struct part tracing_part = {
    .start = start, .collect = collect, .reload = reload, .stop = stop
};

const char *tracing_trouble(const struct daemon *daemon)
{
    return daemon->tracing ? daemon->tracing->note : "it is off under --no-trace and --root";
}
