/* TLS towards a guest, as the host that it asked for, and towards that host. */
#pragma once

#include <jansson.h>
#include <openssl/ssl.h>
#include <stdbool.h>

#include "lib/base/error.h"

/* With "ca", "key" and "roots" in PEM. They are read when they are first needed. */
void tls_init(const json_t *setup);

/* host is a name or an address. Both give NULL if they fail. */
SSL *tls_towards_guest(int fd, const char *id, const char *host, bool speaks_http2);
/* Its handshake fails unless the server's certificate is trusted, and is for that host. */
SSL *tls_towards_server(int fd, const char *host, bool offers_http1, bool offers_http2);

bool tls_has_chosen_http2(const SSL *tls);
/* For a failed handshake with a server. NULL if it was not the certificate. */
const char *tls_fault_of_certificate(const SSL *tls);
