#include "daemon/settings/address.h"

#include "lib/parse.h"

int address_parse(const char *text, struct address *address)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_%:";
    const char *colon = strrchr(text, ':');
    bool bracketed = colon && *text == '[' && colon[-1] == ']';
    size_t length = colon ? (size_t)(colon - text) - 2 * bracketed : 0;
    uint64_t port;

    if (!colon || length >= sizeof address->host || parse_count(colon + 1, &port) < 0 ||
        port > 65535)
        return -EBADMSG;
    FORMAT(address->host, "%.*s", (int)length, text + bracketed);
    FORMAT(address->port, "%u", (unsigned)port);
    return strspn(address->host, allowed) == length &&
                   bracketed == (strchr(address->host, ':') != NULL)
               ? 0
               : -EBADMSG;
}
