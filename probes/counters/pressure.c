/* /proc/pressure/memory. With PSI off the file is absent, or opens and fails to read. */
#include "probes/counters/collector.h"

int parse_pressure(const char *text, const char *kind, struct pressure *pressure)
{
    uint64_t percent, hundredths, microseconds;
    const char *at = strstr(text, kind), *end, *fraction;

    if (!at)
        return -ENOENT;
    end = strchrnul(at, '\n');
    at = skip_prefix(at + strlen(kind), " avg10=");
    if (!at || scan_count(&at, &percent) < 0 || percent > 100 || *at != '.')
        return -EBADMSG;
    fraction = ++at;
    if (scan_count(&at, &hundredths) < 0 || at != fraction + 2 || *at != ' ')
        return -EBADMSG;
    at = strstr(at, " total=");
    if (!at || at > end)
        return -EBADMSG;
    at += strlen(" total=");
    if (scan_count(&at, &microseconds) < 0 || at + strspn(at, " \r") != end)
        return -EBADMSG;
    pressure->recent_ratio = (double)(percent * 100 + hundredths) / 1e4;
    pressure->seconds = (double)microseconds / 1e6;
    return 0;
}

int collect_pressure(struct counters *counters, struct snapshot *snapshot)
{
    static const char *const kinds[] = { "some", "full" };
    char *text;
    int r = root_read(counters->root, ROOT_KEEP_OPEN, &text, "proc/pressure/memory");

    for (size_t i = 0; r == 0 && i < LENGTH(kinds); i++) {
        struct pressure pressure;

        if (parse_pressure(text, kinds[i], &pressure) < 0)
            return root_garbled(counters->root, "has no whole \"%s\" line", kinds[i]);
        snapshot_real(snapshot, M_PRESSURE_SECONDS, LABELS(kinds[i]), pressure.seconds);
        snapshot_real(snapshot, M_PRESSURE_RATIO, LABELS(kinds[i]), pressure.recent_ratio);
    }
    return r;
}
