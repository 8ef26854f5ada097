/* One query of a sandbox, from its arrival to its answer, whichever way it came. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

struct sandbox;

/* Called once, perhaps at once. answer is empty if there is none to give. */
typedef void dns_answerer(void *context, const struct buffer *answer);

void dns_lookup(struct sandbox *sandbox, const uint8_t *query, size_t len, bool is_datagram,
		dns_answerer *answerer, void *context);
