#include "probes/host/pressure.h"

#include "lib/parse.h"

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
