#include "daemon/settings/checks.h"

#include "daemon/settings/address.h"
#include "lib/log.h"
#include "lib/moment.h"

bool check_listen_address(const char *value, char error[REASON_SIZE])
{
    struct address address;

    snprintf(error, REASON_SIZE,
             "expected HOST:PORT, [::1]:PORT or :PORT, with a port up to 65535");
    return address_parse(value, &address) == 0;
}

bool check_experiments(const char *value, char error[REASON_SIZE])
{
    return selection_add(&(struct selection){ 0 }, value, error);
}

bool check_cases(const char *value, char error[REASON_SIZE])
{
    struct selection all = { .count = EXPERIMENT_COUNT };

    memcpy(all.experiment, experiments, sizeof experiments);
    return selection_filter(&all, value, error);
}

/* Exported speedups are against base pages, and each backing is one series. */
bool check_round_backings(const char *value, char error[REASON_SIZE])
{
    CLEANUP(root_close) struct root root;
    struct backings backings;

    root_open_live(&root, "/proc", "/sys");
    if (backings_parse(&root, &(struct host){ .page_size = (uint64_t)getpagesize() }, value, false,
                       &backings, error) < 0)
        return false;
    for (size_t i = 0; i < backings.count; i++)
        if ((backings.backing[i].kind == BACKING_BASE) != (i == 0))
            return set_error(error, "expected base, and then huge backings only");
    return true;
}

bool check_cpus(const char *value, char error[REASON_SIZE])
{
    struct cpus cpus;

    return parse_cpus(value, &cpus) == 0 ||
           set_error(error, "expected CPU numbers below %d, as in 0-3,8", MAX_CPUS);
}

/* An unset variable in a script must not switch protection off. */
bool check_file_name(const char *value, char error[REASON_SIZE])
{
    return *value || set_error(error, "expected the name of a file");
}

bool check_time(const char *value, char error[REASON_SIZE])
{
    double seconds;

    return parse_moment(value, wall_clock(), &seconds) ||
           set_error(error, "expected " MOMENT_FORMS);
}

bool check_log_level(const char *value, char error[REASON_SIZE])
{
    return log_is_level(value) || set_error(error, "expected " LOG_LEVELS);
}

bool check_together(const struct settings *settings, char error[REASON_SIZE])
{
    const char *given = *settings->tls_certificate ? "cert"
                        : *settings->tls_key       ? "key"
                        : *settings->tls_client_ca ? "client-ca"
                                                   : NULL;

    if (!given || (*settings->tls_certificate && *settings->tls_key))
        return true;
    return set_error(
        error, "web.tls-%s-file is set, but TLS needs both web.tls-cert-file and web.tls-key-file",
        given);
}
