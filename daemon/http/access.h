/* Who may ask: TLS, client certificates and the bearer token. */
#pragma once

#include "daemon/settings/options.h"
#include "lib/text.h"

struct MHD_Connection;

/* Zero-initialised is open, over plain HTTP. */
struct access {
    struct text certificate, key, authorities; /* PEM */
    bool has_token;
    unsigned char token_digest[32];
};

/* Reads and checks the files that the settings name. Says why if it returns false. A secret that
 * came through a pipe is taken from `before`, which at start-up is empty. */
bool access_load(struct access *access, const struct settings *settings,
                 const struct access *before);
void access_free(struct access *access);

/* Whether a secret is one of systemd's credentials, which it copies only when a service starts. */
bool access_uses_credentials(const struct settings *settings);

/* Adds the name of each option whose secret differs. */
void access_list_changes(const struct access *a, const struct access *b, struct list *options);

bool access_trusts_certificate(const struct access *access, struct MHD_Connection *connection);

/* `authorization` is the header, or NULL. */
bool access_accepts_token(const struct access *access, const char *authorization);
