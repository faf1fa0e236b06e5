/* From a request to its reply: limits, credentials, headers and encoding. */
#include "daemon/http/routes.h"
#include "daemon/http/web.h"

#define BODY_LIMIT (8 * KIB) /* no route reads one */
#define WORTH_COMPRESSING 256

static struct client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static enum MHD_Result send_reply(struct web *web, const struct exchange *exchange)
{
    bool compressed = web->body.length >= WORTH_COMPRESSING &&
                      gzip_accepted(exchange_header(exchange, "Accept-Encoding"));
    const struct text *body = compressed ? gzip_compress(&web->gzip, &web->body) : &web->body;
    const struct header headers[] = {
        { "Content-Type", exchange->type },
        { "Cache-Control", "no-store" },
        { "X-Content-Type-Options", "nosniff" },
        { compressed ? "Content-Encoding" : NULL, "gzip" },
        exchange->header,
    };
    struct MHD_Response *response = check_alloc(
        MHD_create_response_from_buffer(body->length, body->data, MHD_RESPMEM_MUST_COPY));
    struct client *client = client_of(exchange->connection);
    enum MHD_Result queued;

    for (size_t i = 0; i < LENGTH(headers); i++)
        if (headers[i].name)
            MHD_add_response_header(response, headers[i].name, headers[i].value);
    queued = MHD_queue_response(exchange->connection, exchange->status, response);
    MHD_destroy_response(response);
    client->answering = true;
    client->since = monotonic();
    return queued;
}

static bool refuse_oversized(struct exchange *exchange)
{
    const char *length = exchange_header(exchange, "Content-Length");

    if (MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)
            ->header_size > HEAD_LIMIT)
        reply_error(exchange, MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE,
                    "the request's head is over the limit of 8 KiB");
    else if (length && strtod(length, NULL) > BODY_LIMIT)
        reply_error(exchange, 413, "the request's body is over the limit of 8 KiB");
    return exchange->status != MHD_HTTP_OK;
}

static bool refuse_stranger(const struct access *access, struct exchange *exchange)
{
    if (streq(exchange->path, OPEN_PATH))
        return false;
    if (!access_trusts_certificate(access, exchange->connection)) {
        reply_error(exchange, MHD_HTTP_FORBIDDEN, "a trusted client certificate is needed");
    } else if (!access_accepts_token(access, exchange_header(exchange, "Authorization"))) {
        exchange->header = (struct header){ "WWW-Authenticate", "Bearer realm=\"thpmon\"" };
        reply_error(exchange, MHD_HTTP_UNAUTHORIZED, "the right bearer token is needed");
    }
    return exchange->status != MHD_HTTP_OK;
}

/* Called for the head, for each piece of a body, and at the end. A reply to the head alone would
 * close the connection, which suits only a refusal. */
enum MHD_Result web_answer(void *data, struct MHD_Connection *connection, const char *path,
                           const char *method, const char *version, const char *upload,
                           size_t *upload_size, void **request)
{
    struct web *web = data;
    struct client *client = client_of(connection);
    struct exchange exchange = { .daemon = web->daemon,
                                 .connection = connection,
                                 .path = path,
                                 .status = MHD_HTTP_OK,
                                 .type = "text/plain; charset=utf-8",
                                 .body = &web->body };

    (void)version;
    (void)upload;
    web->body.length = 0;
    if (!*request) {
        *request = client;
        client->received = 0;
        return refuse_oversized(&exchange) ? send_reply(web, &exchange) : MHD_YES;
    }
    if (*upload_size) {
        client->received += *upload_size;
        *upload_size = 0;
        return client->received > BODY_LIMIT ? MHD_NO : MHD_YES;
    }
    if (!refuse_stranger(&web->access, &exchange))
        route(&exchange, method);
    return send_reply(web, &exchange);
}

void web_answered(void *data, struct MHD_Connection *connection, void **request,
                  enum MHD_RequestTerminationCode how)
{
    struct client *client = client_of(connection);

    (void)data;
    (void)request;
    (void)how;
    client->answering = false;
    client->since = monotonic();
}

/* Decoded, "/metrics%00x" would pass for "/metrics". */
size_t web_unescape(void *data, struct MHD_Connection *connection, char *text)
{
    (void)data;
    (void)connection;
    return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}
