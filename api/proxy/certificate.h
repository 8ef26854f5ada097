/* The certificate of the proxy and the API. Root reads its files, and a change takes effect within
 * seconds. */
#pragma once

#include <openssl/types.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* From PEM text with a chain and its key. NULL if they are no pair. */
SSL_CTX *certificate_load(const struct buffer *pem, struct error *err);
/* The latest that could be loaded, or NULL. */
SSL_CTX *certificate_get(void *daemon);
