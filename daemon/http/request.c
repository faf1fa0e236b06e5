/* From a request to its reply: limits, credentials, routing, headers and encoding. */
#include "daemon/http/web.h"
#include "daemon/render/html.h"

#define BODY_LIMIT (8 * KIB)  /* no route reads one */
#define WORTH_COMPRESSING 256 /* bytes; below that, gzip's own header eats the gain */

struct client *web_client(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

const struct text *web_encode(const struct exchange *exchange)
{
    return exchange->body->length >= WORTH_COMPRESSING &&
                   gzip_accepted(exchange_header(exchange, "Accept-Encoding"))
               ? gzip_compress(&exchange->web->gzip, exchange->body)
               : exchange->body;
}

void web_add_headers(struct MHD_Response *response, const struct exchange *exchange,
                     bool compressed)
{
    const char *policy = streq(exchange->type, HTML_TYPE) ? html_policy() : NULL;
    const struct header headers[] = {
        { "Content-Type", exchange->type },
        { "Cache-Control", "no-store" },
        { "X-Content-Type-Options", "nosniff" },
        { policy ? "Content-Security-Policy" : NULL, policy },
        { compressed ? "Content-Encoding" : NULL, "gzip" },
        exchange->header,
    };

    for (size_t i = 0; i < LENGTH(headers); i++)
        if (headers[i].name)
            MHD_add_response_header(response, headers[i].name, headers[i].value);
}

/* Takes over the response. */
static enum MHD_Result send_response(struct client *client, unsigned status,
                                     struct MHD_Response *response)
{
    enum MHD_Result queued = MHD_queue_response(client->connection, status, response);

    MHD_destroy_response(response);
    client->response = NULL;
    web_set_state(client, CLIENT_REPLYING);
    return queued;
}

static enum MHD_Result send_reply(const struct exchange *exchange)
{
    const struct text *body = web_encode(exchange);
    struct MHD_Response *response = check_alloc(
        MHD_create_response_from_buffer(body->length, body->data, MHD_RESPMEM_MUST_COPY));

    web_add_headers(response, exchange, body != exchange->body);
    return send_response(web_client(exchange->connection), exchange->status, response);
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

static bool refuse_unauthorized(const struct access *access, struct exchange *exchange)
{
    if (streq(exchange->path, HEALTH_PATH))
        return false;
    if (!access_trusts_certificate(access, exchange->connection)) {
        reply_error(exchange, MHD_HTTP_FORBIDDEN, "a trusted client certificate is needed");
    } else if (!access_accepts_token(access, exchange_header(exchange, "Authorization"))) {
        exchange->header = (struct header){ "WWW-Authenticate", "Bearer realm=\"thpmon\"" };
        reply_error(exchange, MHD_HTTP_UNAUTHORIZED, "the right bearer token is needed");
    }
    return exchange->status != MHD_HTTP_OK;
}

static void get_health(struct exchange *exchange)
{
    text_put(exchange->body, "thpmon is running.\n");
}

static bool matches(const char *pattern, const char *path)
{
    const char *name = strstr(pattern, "NAME");

    return name ? strncmp(pattern, path, (size_t)(name - pattern)) == 0 : streq(pattern, path);
}

static const struct route *find_route(const struct route *routes, const char *path)
{
    static const struct route health = { HEALTH_PATH, get_health, .get_while_locked = get_health };

    for (; routes->path; routes++)
        if (matches(routes->path, path))
            return routes;
    return streq(path, HEALTH_PATH) ? &health : NULL;
}

static void dispatch(const struct route *routes, struct exchange *exchange, const char *method)
{
    const struct route *route = find_route(routes, exchange->path);
    bool is_get = streq(method, "GET") || streq(method, "HEAD");

    if (exchange->web->locked && is_get && route && route->get_while_locked) {
        route->get_while_locked(exchange);
    } else if (exchange->web->locked) {
        reply_error(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                    "a reload could not apply the secrets or addresses: see thpmon's log");
    } else if (!route) {
        CLEANUP(text_free) struct text paths = { 0 };

        for (route = routes; route->path; route++)
            text_printf(&paths, "%s, ", route->path);
        reply_error(exchange, MHD_HTTP_NOT_FOUND, "no such path: try %s" HEALTH_PATH, paths.data);
    } else if (is_get) {
        route->get(exchange);
    } else if (streq(method, "POST") && route->post) {
        route->post(exchange);
    } else {
        exchange->header =
            (struct header){ "Allow", route->post ? "GET, HEAD, POST" : "GET, HEAD" };
        reply_error(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "this path takes %s",
                    exchange->header.value);
    }
}

/* Called for the head, for each piece of a body, and at the end. A reply to the head alone would
 * close the connection, which suits only a refusal. */
enum MHD_Result web_on_request(void *data, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *upload,
                               size_t *upload_size, void **request)
{
    struct web *web = data;
    struct client *client = web_client(connection);
    struct exchange exchange = { .data = web->data,
                                 .connection = connection,
                                 .path = path,
                                 .status = MHD_HTTP_OK,
                                 .type = "text/plain; charset=utf-8",
                                 .body = &web->body,
                                 .web = web };

    (void)version;
    (void)upload;
    web->body.length = 0;
    if (!*request) {
        *request = client;
        client->received = 0;
        if (client->state == CLIENT_IDLE) /* a pipelined request, which was read with the last */
            web_set_state(client, CLIENT_REQUESTING);
        return refuse_oversized(&exchange) ? send_reply(&exchange) : MHD_YES;
    }
    if (*upload_size) {
        client->received += *upload_size;
        *upload_size = 0;
        return client->received > BODY_LIMIT ? MHD_NO : MHD_YES;
    }
    if (client->response)
        return send_response(client, client->status, client->response);
    if (!refuse_unauthorized(&web->access, &exchange))
        dispatch(web->routes, &exchange, method);
    return client->suspended ? MHD_YES : send_reply(&exchange);
}

void web_on_completed(void *data, struct MHD_Connection *connection, void **request,
                      enum MHD_RequestTerminationCode how)
{
    struct client *client = web_client(connection);
    struct web *web = data;

    (void)request;
    if (client->response)
        MHD_destroy_response(client->response);
    client->response = NULL;
    client->failure = NULL;
    web_set_state(client, CLIENT_IDLE);
    if (how == MHD_REQUEST_TERMINATED_COMPLETED_OK && client != web->clients && web->on_answer)
        web->on_answer(web->answer_data);
}

/* Decoded, "/metrics%00x" would pass for "/metrics". */
size_t web_unescape(void *data, struct MHD_Connection *connection, char *text)
{
    (void)data;
    (void)connection;
    return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}
