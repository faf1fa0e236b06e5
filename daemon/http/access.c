#include "daemon/http/access.h"

#include <gnutls/crypto.h>
#include <gnutls/x509.h>
#include <microhttpd.h>

#include "lib/file.h"
#include "lib/log.h"
#include "lib/parse.h"

#define PEM_LIMIT MIB
#define TOKEN_LIMIT (4 * KIB)

/* A bare name is a credential that systemd loaded, if it loaded any. */
static const char *credentials_directory(const char *name)
{
    return strchr(name, '/') ? NULL : getenv("CREDENTIALS_DIRECTORY");
}

static bool is_credential(const char *name)
{
    const char *directory = getenv("CREDENTIALS_DIRECTORY");

    return *name && directory && (credentials_directory(name) || skip_prefix(name, directory));
}

bool access_uses_credentials(const struct settings *settings)
{
    return is_credential(settings->token_file) || is_credential(settings->tls_certificate) ||
           is_credential(settings->tls_key) || is_credential(settings->tls_client_ca);
}

static bool read_secret(const char *key, const char *name, size_t limit, struct text *text)
{
    const char *directory = credentials_directory(name);
    CLEANUP(text_free) struct text path = { 0 };
    char error[REASON_SIZE];

    text_printf(&path, "%s%s%s", directory ?: "", directory ? "/" : "", name);
    return read_text_file(path.data, limit, PIPE_PATIENCE, text, error) ||
           log_error(false, "web.%s-file: %s%s", key, error,
                     directory || strchr(name, '/')
                         ? ""
                         : " (in the working directory, as systemd loaded no credentials)");
}

static bool load_pem(const char *key, const char *name, const struct text *before, struct text *pem)
{
    if (!before->length || !is_anonymous_pipe(name))
        return read_secret(key, name, PEM_LIMIT, pem);
    text_put(pem, before->data);
    return true;
}

static bool load_token(struct access *access, const char *name, const struct access *before)
{
    CLEANUP(text_free) struct text text = { 0 };
    char *rest, *token;

    if (before->has_token && is_anonymous_pipe(name)) {
        access->has_token = true;
        memcpy(access->token_digest, before->token_digest, sizeof access->token_digest);
        return true;
    }
    if (!read_secret("bearer-token", name, TOKEN_LIMIT, &text))
        return false;
    rest = text.data;
    token = next_line(&rest);
    if (!token)
        return log_error(false, "%s: holds no token", name);
    for (const char *at = token; *at; at++)
        if ((unsigned char)*at <= ' ' || (unsigned char)*at > '~')
            return log_error(false, "%s: a token is printable ASCII without blanks", name);
    if (next_line(&rest))
        return log_error(false, "%s: holds more than one line", name);
    access->has_token = true;
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, token, strlen(token), access->token_digest) == 0 ||
           log_error(false, "%s: cannot hash the token", name);
}

static gnutls_datum_t datum(const struct text *text)
{
    return (gnutls_datum_t){ (unsigned char *)text->data, (unsigned)text->length };
}

/* Only a warning: the clock may be wrong, and a scraper may not verify. */
static void warn_if_expired(gnutls_certificate_credentials_t credentials, const char *name)
{
    gnutls_x509_crt_t *chain;
    unsigned count;

    if (gnutls_certificate_get_x509_crt(credentials, 0, &chain, &count) < 0)
        return;
    if (gnutls_x509_crt_get_expiration_time(chain[0]) < time(NULL))
        log_message(LOG_WARNING, "%s has expired, so clients that verify it will refuse it", name);
    while (count)
        gnutls_x509_crt_deinit(chain[--count]);
    gnutls_free(chain);
}

/* libmicrohttpd would only say that it failed, and takes a list without any authority. */
static bool check_pem(const struct access *access, const struct settings *settings)
{
    gnutls_datum_t certificate = datum(&access->certificate), key = datum(&access->key);
    gnutls_datum_t authorities = datum(&access->authorities);
    gnutls_certificate_credentials_t credentials;
    int paired, trusted = 1;

    if (gnutls_certificate_allocate_credentials(&credentials) < 0)
        return log_error(false, "cannot set up TLS");
    paired =
        gnutls_certificate_set_x509_key_mem(credentials, &certificate, &key, GNUTLS_X509_FMT_PEM);
    if (paired >= 0)
        warn_if_expired(credentials, settings->tls_certificate);
    if (*settings->tls_client_ca)
        trusted =
            gnutls_certificate_set_x509_trust_mem(credentials, &authorities, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(credentials);
    if (paired < 0)
        return log_error(false, "%s and %s are not a PEM certificate and its unencrypted key: %s",
                         settings->tls_certificate, settings->tls_key, gnutls_strerror(paired));
    return trusted > 0 || log_error(false, "%s: holds no PEM certificate", settings->tls_client_ca);
}

bool access_load(struct access *access, const struct settings *settings,
                 const struct access *before)
{
    if (*settings->token_file && !load_token(access, settings->token_file, before))
        return false;
    if (!*settings->tls_certificate)
        return true;
    if (!load_pem("tls-cert", settings->tls_certificate, &before->certificate,
                  &access->certificate) ||
        !load_pem("tls-key", settings->tls_key, &before->key, &access->key))
        return false;
    if (*settings->tls_client_ca && !load_pem("tls-client-ca", settings->tls_client_ca,
                                              &before->authorities, &access->authorities))
        return false;
    return check_pem(access, settings);
}

void access_list_changes(const struct access *a, const struct access *b, struct list *options)
{
    if (memcmp(a->token_digest, b->token_digest, sizeof a->token_digest) != 0)
        list_add(options, "web.bearer-token-file");
    if (!streq(text_string(&a->certificate), text_string(&b->certificate)))
        list_add(options, "web.tls-cert-file");
    if (!streq(text_string(&a->key), text_string(&b->key)))
        list_add(options, "web.tls-key-file");
    if (!streq(text_string(&a->authorities), text_string(&b->authorities)))
        list_add(options, "web.tls-client-ca-file");
}

void access_free(struct access *access)
{
    text_free(&access->certificate);
    text_free(&access->key);
    text_free(&access->authorities);
}

bool access_trusts_certificate(const struct access *access, struct MHD_Connection *connection)
{
    gnutls_typed_vdata_st purpose = { GNUTLS_DT_KEY_PURPOSE_OID,
                                      (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT, 0 };
    const union MHD_ConnectionInfo *info;
    unsigned faults;

    if (!access->authorities.length)
        return true;
    info = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    return info && gnutls_certificate_verify_peers(info->tls_session, &purpose, 1, &faults) == 0 &&
           faults == 0;
}

/* Digests are compared, in constant time, so that not even the token's length shows. */
bool access_accepts_token(const struct access *access, const char *authorization)
{
    unsigned char digest[sizeof access->token_digest];
    static const char scheme[] = "Bearer ";

    if (!access->has_token)
        return true;
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    authorization += strlen(scheme);
    authorization += strspn(authorization, " ");
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, authorization, strlen(authorization), digest) == 0 &&
           gnutls_memcmp(digest, access->token_digest, sizeof digest) == 0;
}
