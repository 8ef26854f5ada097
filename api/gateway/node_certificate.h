/*
 * The certificate of the proxy and the API. Root reads its files, and a change takes effect within
 * seconds.
 */
#pragma once

#include <openssl/ssl.h>

#include "api/core/core.h"

/* Before the loop runs. */
void certificate_start(struct core *core);
/* The latest that could be loaded, or NULL. */
SSL_CTX *certificate_get(void *unused);
