#include "daemon/http/self_check.h"

#include "lib/log.h"

static const char request[] = "GET " HEALTH_PATH " HTTP/1.0\r\n\r\n";

static void end_request(struct self_check *check)
{
    check->io = sd_event_source_disable_unref(check->io);
    gnutls_deinit(check->tls);
    if (check->credentials)
        gnutls_certificate_free_credentials(check->credentials);
    check->tls = NULL;
    check->credentials = NULL;
    check->sent = false;
    memset(check->status, 0, sizeof check->status);
}

static void fail(struct self_check *check, const char *cause)
{
    end_request(check);
    if (!check->failing)
        log_message(LOG_ERR, "the web server fails its self-check: %s", cause);
    check->failing = true;
}

static void pass(struct self_check *check)
{
    end_request(check);
    if (check->failing)
        log_message(LOG_INFO, "the web server passes its self-check again");
    check->failing = false;
    check->passed = monotonic();
    check->on_pass(check->data);
}

/* Returns false while more may come. */
static bool read_reply(struct self_check *check, int fd)
{
    for (;;) {
        size_t length = strlen(check->status);
        char part[256];
        ssize_t got = check->tls ? gnutls_record_recv(check->tls, part, sizeof part)
                                 : read(fd, part, sizeof part);

        if (got <= 0)
            return check->tls ? got != GNUTLS_E_AGAIN : got == 0 || errno != EAGAIN;
        memcpy(check->status + length, part, MIN((size_t)got, sizeof check->status - 1 - length));
    }
}

/* What we send always fits the socket's buffer, so only reading has to wait. */
static int on_io(sd_event_source *source, int fd, uint32_t events, void *data)
{
    struct self_check *check = data;
    ssize_t r = check->tls && !check->sent ? gnutls_handshake(check->tls) : 0;

    (void)source;
    (void)events;
    if (r == GNUTLS_E_AGAIN)
        return 0;
    if (r == 0 && !check->sent)
        r = check->tls ? gnutls_record_send(check->tls, request, strlen(request))
                       : write(fd, request, strlen(request));
    check->sent = true;
    if (r < 0)
        fail(check, check->tls ? gnutls_strerror((int)r) : strerror(errno));
    else if (!read_reply(check, fd))
        return 0;
    else if (!streq(check->status, "HTTP/1.1 200"))
        fail(check, "the reply is not 200");
    else
        pass(check);
    return 0;
}

/* The certificate is not verified: the other end is this process. */
static bool start_tls(struct self_check *check, int fd)
{
    if (gnutls_certificate_allocate_credentials(&check->credentials) < 0 ||
        gnutls_init(&check->tls, GNUTLS_CLIENT | GNUTLS_NONBLOCK) < 0)
        return false;
    gnutls_transport_set_int(check->tls, fd);
    return gnutls_set_default_priority(check->tls) == 0 &&
           gnutls_credentials_set(check->tls, GNUTLS_CRD_CERTIFICATE, check->credentials) == 0;
}

static void run_check(void *data)
{
    struct self_check *check = data;
    int fd, r;

    timer_set(&check->timer, check->web->loop, check->interval, run_check, check);
    if (check->io)
        fail(check, "a request got no reply");
    if (!web_is_accepting(check->web))
        return fail(check, "a listening socket accepts no clients");
    fd = web_connect(check->web);
    if (fd < 0)
        return fail(check, strerror(-fd));
    r = sd_event_add_io(check->web->loop, &check->io, fd, EPOLLIN, on_io, check);
    if (r < 0) {
        close(fd);
        return fail(check, strerror(-r));
    }
    sd_event_source_set_io_fd_own(check->io, true);
    if (check->web->access.certificate.length && !start_tls(check, fd))
        return fail(check, "cannot set up TLS");
    on_io(check->io, fd, 0, check);
}

static void on_answer(void *data)
{
    struct self_check *check = data;

    if (check->io || check->failing || monotonic() - check->passed < check->interval / 2 ||
        !web_is_accepting(check->web))
        return;
    timer_set(&check->timer, check->web->loop, check->interval, run_check, check);
    pass(check);
}

void self_check_start(struct self_check *check)
{
    check->web->on_answer = on_answer;
    check->web->answer_data = check;
    run_check(check);
}

void self_check_stop(struct self_check *check)
{
    check->web->on_answer = NULL;
    timer_cancel(&check->timer);
    end_request(check);
}
