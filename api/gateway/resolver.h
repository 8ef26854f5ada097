/* Questions to the host's own resolvers, by c-ares. A change to resolv.conf takes effect at once.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* data is the server's whole answer, or NULL if none came. It may be called at once. */
typedef void resolver_callback(void *context, const uint8_t *data, size_t len);

void resolver_ask(const char *name, uint16_t type, resolver_callback *callback, void *context);
