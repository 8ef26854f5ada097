/*
 * Where the node may connect on an account's behalf: not to what is internal, unless the operator
 * allows it. The rules are JSON, so that a child can be given them: "allowed" and "blocked" ranges,
 * and "offline".
 */
#pragma once

#include <jansson.h>
#include <sys/socket.h>

#include "lib/net/cidr.h"

#define DESTINATION_REFUSED \
	"its address is internal; the operator can allow that with 'sbx up --allow-internal'"

/* An IPv4 address in IPv6's mapped form counts as itself. */
struct cidr destination_of(const struct sockaddr *address);
/* By the rules and the fixed ranges alone. */
bool destination_is_allowed(const json_t *rules, const struct cidr *address);
/* The same, and this machine's own addresses and links are internal too. */
bool destination_is_allowed_here(const json_t *rules, const struct sockaddr *address);
/* False for a host that is an address in any form, or localhost, and is not allowed. No look-up. */
bool destination_may_be_allowed(const json_t *rules, const char *host);
