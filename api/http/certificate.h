#pragma once

#include <openssl/ssl.h>

#include "lib/base/buffer.h"
#include "lib/base/error.h"

/* From PEM text with a chain and its key. NULL if they are no pair. */
SSL_CTX *certificate_load(const struct buffer *pem, struct error *err);
