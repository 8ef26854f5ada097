/* The proxy's certificate and key, which only root may be able to read. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

struct tls_files {
	const char *certificate, *key;
};

/* Gives a file in memory with both, as they are now. */
int tls_files_read(const struct tls_files *files, struct error *err);
int tls_files_append(const struct tls_files *files, struct buffer *pem, struct error *err);
