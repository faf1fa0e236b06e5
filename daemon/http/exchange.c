#include "daemon/http/exchange.h"

#include <microhttpd.h>
#include <netdb.h>

#include "daemon/render/html.h"
#include "lib/json.h"

struct address exchange_peer(const struct exchange *exchange)
{
    const struct sockaddr *peer =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;
    struct address address = { 0 };

    if (peer && peer->sa_family != AF_UNIX)
        getnameinfo(peer, sizeof(struct sockaddr_in6), address.host, sizeof address.host, NULL, 0,
                    NI_NUMERICHOST);
    return address;
}

const char *exchange_query(const struct exchange *exchange, const char *key)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, key);
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

bool exchange_wants_html(const struct exchange *exchange)
{
    return strcasestr(exchange_header(exchange, "Accept") ?: "", "text/html");
}

void reply_json(struct exchange *exchange, cJSON *document)
{
    exchange->type = "application/json";
    json_render(exchange->body, document, false);
}

void reply_error(struct exchange *exchange, unsigned status, const char *format, ...)
{
    char message[REASON_SIZE];

    FORMAT_ARGUMENTS(message, sizeof message, format);
    exchange->status = status;
    if (skip_prefix(exchange->path, "/api/") || streq(exchange->path, "/api")) {
        cJSON *error = check_alloc(cJSON_CreateObject());

        json_string(error, "error", message);
        reply_json(exchange, error);
    } else if (exchange_wants_html(exchange)) {
        exchange->type = HTML_TYPE;
        error_html(exchange->body, exchange->path, MHD_get_reason_phrase_for(status), message,
                   status == MHD_HTTP_BAD_REQUEST ? exchange_query(exchange, "since") : NULL,
                   exchange_query(exchange, "until"));
    } else {
        text_clean(exchange->body, message);
        text_put(exchange->body, "\n");
    }
}
