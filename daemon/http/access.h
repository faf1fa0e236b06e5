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

/* Reads and checks the files that the settings name. Says why if it returns false. */
bool access_load(struct access *access, const struct settings *settings);
void access_free(struct access *access);

bool access_trusts_certificate(const struct access *access, struct MHD_Connection *connection);

/* `authorization` is the header, or NULL. */
bool access_accepts_token(const struct access *access, const char *authorization);
