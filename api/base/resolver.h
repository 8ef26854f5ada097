/* Questions to the host's own resolvers, by c-ares. A change to resolv.conf takes effect at once.
 */
#pragma once

#include "lib/net/cidr.h"

#define RESOLVER_ADDRESSES_MAX 16

/* data is the server's whole answer, or NULL if none came. It may be called at once. */
typedef void resolver_callback(void *context, const uint8_t *data, size_t len);

void resolver_ask(const char *name, uint16_t type, resolver_callback *callback, void *context);

/* With a count of 0 if it has none, or if no answer came. It may be called at once. */
typedef void resolver_finder(void *context, const struct cidr *addresses, unsigned count);

/* A name that ends with a dot is not tried in /etc/hosts, or with the host's search domains. */
void resolver_find(const char *name, resolver_finder *callback, void *context);
