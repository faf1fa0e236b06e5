/* Replies that a child makes. It writes the body to a memfd, from which the client is served, so
 * the daemon neither waits for it nor holds it. There is one child at a time. */
#include <sys/mman.h>
#include <sys/prctl.h>

#include "daemon/http/web.h"
#include "lib/json.h"

/* In seconds. A client's wait for its turn and its child's work together stay under the 10 s for
 * which the server lets a request last. */
#define PATIENCE 4.0 /* of a client that waits for its turn */
#define DEADLINE 5.0 /* of a child */
#define REST 10.0    /* without a child, after one that hung */

#define TOO_SLOW "it took over 5 s"

struct offload_job {
    struct exchange *exchange;
    void (*make)(struct exchange *exchange, void *data);
    void *data;
};

static void work(void *data)
{
    const struct offload_job *job = data;
    struct exchange *exchange = job->exchange;
    cJSON *message = check_alloc(cJSON_CreateObject());
    const struct text *body;

    child_enter("thpmon-reply", 0);
    prctl(PR_SET_DUMPABLE, 0); /* it has a copy of the TLS key */
    job->make(exchange, job->data);
    body = web_encode(exchange);
    if (write(CHILD_SHARED_FD, body->data, body->length) != (ssize_t)body->length)
        _exit(1);
    json_count(message, "status", exchange->status);
    json_count(message, "length", body->length);
    json_string(message, "type", exchange->type);
    json_string(message, "header", exchange->header.name);
    json_string(message, "value", exchange->header.value);
    cJSON_AddBoolToObject(message, "compressed", body != exchange->body);
    child_send(message);
}

/* A suspended connection is not served, so its hang-up would wake the loop again and again. */
static void suspend(struct client *client)
{
    client->suspended = true;
    sd_event_source_set_enabled(client->io, SD_EVENT_OFF);
    MHD_suspend_connection(client->connection);
}

static void resume(struct web *web, struct client *client)
{
    if (!client->connection || !client->suspended)
        return;
    client->suspended = false;
    sd_event_source_set_enabled(client->io, SD_EVENT_ON);
    MHD_resume_connection(client->connection);
    sd_event_source_set_enabled(web->buffered, SD_EVENT_ONESHOT);
}

/* The child's client goes on without a reply, and those that wait ask for a child again. */
static void release_clients(struct web *web, const char *failure)
{
    struct offload *offload = &web->offload;

    timer_cancel(&offload->deadline);
    if (offload->client) {
        offload->client->failure = failure;
        offload->client = NULL;
        close(offload->body);
    }
    for (size_t i = 0; i < LENGTH(web->clients); i++)
        resume(web, &web->clients[i]);
}

static void on_message(void *data, const cJSON *message)
{
    struct web *web = data;
    struct client *client = web->offload.client;
    const struct exchange made = {
        .type = json_get_string(message, "type"),
        .header = { cJSON_GetStringValue(json_get(message, "header")),
                    json_get_string(message, "value") },
    };

    if (!client)
        return;
    client->status = (unsigned)json_get_real(message, "status");
    client->response = check_alloc(
        MHD_create_response_from_fd((size_t)json_get_real(message, "length"), web->offload.body));
    web_add_headers(client->response, &made, cJSON_IsTrue(json_get(message, "compressed")));
    web->offload.client = NULL;
    resume(web, client);
}

static void on_end(void *data, enum child_end end, const char *how)
{
    (void)end, (void)how;
    release_clients(data, "the process that did it died");
}

static void on_deadline(void *data)
{
    struct web *web = data;

    web->offload.hung = monotonic();
    child_kill(&web->offload.child);
    release_clients(web, TOO_SLOW);
}

static const char *wait_for_turn(struct web *web, struct client *client)
{
    size_t waiting = 0;

    for (size_t i = 0; i < LENGTH(web->clients); i++)
        waiting += web->clients[i].connection && web->clients[i].suspended;
    if (waiting >= web->capacity / 2 || monotonic() - client->since > PATIENCE)
        return "too many clients want it at once";
    suspend(client);
    return NULL;
}

const char *reply_from_child(struct exchange *exchange,
                             void (*make)(struct exchange *exchange, void *data), void *data)
{
    struct web *web = exchange->web;
    struct offload *offload = &web->offload;
    struct client *client = web_client(exchange->connection);
    struct offload_job job = { exchange, make, data };
    int r;

    if (client->failure || monotonic() - offload->hung < REST)
        return client->failure ?: TOO_SLOW;
    if (offload->child.pid)
        return wait_for_turn(web, client);
    offload->child.data = web;
    offload->child.on_message = on_message;
    offload->child.on_end = on_end;
    offload->body = memfd_create("reply", MFD_CLOEXEC);
    if (offload->body < 0)
        return strerror(errno);
    r = child_fork(&offload->child, web->loop, work, &job, offload->body);
    if (r < 0) {
        close(offload->body);
        return r == -EBUSY ? TOO_SLOW : strerror(-r);
    }
    offload->client = client;
    timer_set(&offload->deadline, web->loop, DEADLINE, on_deadline, web);
    suspend(client);
    return NULL;
}

void web_stop_offload(struct web *web)
{
    child_stop(&web->offload.child);
    release_clients(web, "thpmon is stopping");
}
