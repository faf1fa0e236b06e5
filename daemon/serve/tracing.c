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

struct tracer *service_tracer(const struct service *service)
{
    return service->tracing ? service->tracing->tracer : NULL;
}

static int on_events(sd_event_source *source, int fd, uint32_t ready, void *tracer)
{
    (void)source, (void)fd, (void)ready;
    tracer_read(tracer);
    return 0;
}

static int start(struct service *service)
{
    struct tracing *tracing;
    int r;

    if (!is_wanted(service->settings))
        return 0;
    tracing = service->tracing = must(calloc(1, sizeof *tracing));
    tracing->tracer = open_tracer(service->settings, tracing->note);
    if (!tracing->tracer) {
        say(LOG_WARNING, "not tracing stalls: %s", tracing->note);
        return 0;
    }
    if (*tracing->note)
        say(LOG_INFO, "tracing without %s", tracing->note);
    r = sd_event_add_io(service->loop, &tracing->events, tracer_fd(tracing->tracer), EPOLLIN,
                        on_events, tracing->tracer);
    return r < 0 ? complain(EXIT_FAILURE, "cannot watch for stalls: %s", strerror(-r)) : 0;
}

static void collect(struct service *service, struct snapshot *snapshot, const char *scraper)
{
    struct tracer *tracer = service_tracer(service);
    double began = monotonic();

    if (!service->tracing)
        return;
    if (tracer)
        tracer_collect(tracer, snapshot, scraper);
    snapshot_count(snapshot, M_COLLECTOR_SUCCESS, LABELS("trace"), tracer != NULL);
    snapshot_real(snapshot, M_COLLECTOR_DURATION, LABELS("trace"),
                  round((monotonic() - began) * 1e9) / 1e9);
}

static void reload(struct service *service)
{
    const struct trace_config config = config_of(service->settings);

    if (service_tracer(service))
        tracer_adjust(service_tracer(service), &config);
}

static void stop(struct service *service)
{
    if (!service->tracing)
        return;
    sd_event_source_disable_unref(service->tracing->events);
    tracer_close(&service->tracing->tracer);
    free(service->tracing);
    service->tracing = NULL;
}

const struct part tracing_part = {
    .privileged = true,
    .start = start,
    .collect = collect,
    .reload = reload,
    .stop = stop,
};

const char *tracing_trouble(const struct service *service)
{
    return service->tracing ? service->tracing->note : "it is off under --no-trace and --root";
}
