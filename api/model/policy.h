/* Where one sandbox may go. */
#pragma once

#include <jansson.h>

#include "api/model/net_protocol.h"
#include "lib/net/cidr_list.h"

#define DNS_NAME_MAX 253

struct net_policy {
	enum net_mode mode;
	json_t *allow; /* ranges and names, in lower case. Nobody changes the array */
};

/* Lays the fields "network" and "allow" over policy, if they are there. */
int policy_read(const json_t *input, struct net_policy *policy, struct error *err);
/* Refuses an entry that could open nothing. */
int policy_require_effect(const struct net_policy *policy, const struct cidr_list *closed,
			  bool has_ipv6, struct error *err);
/* Replaces policy with that of a stored spec. What cannot be read in full means no network. */
void policy_load(json_t *stored, struct net_policy *policy);
const char *policy_mode_name(enum net_mode mode);
/* name is in lower case, with no dot at its end. */
bool policy_allows_name(const struct net_policy *policy, const char *name);
/* Whether the other allows all that this one does. Entries of lists must be the same to count. */
bool policy_is_within(const struct net_policy *policy, const struct net_policy *other);
uint64_t policy_fingerprint(const struct net_policy *policy);

/* A request to sbx-net with the policy's ranges, and with addresses that its names resolved to. */
void policy_to_request(const struct net_policy *policy, const struct cidr *resolved, unsigned count,
		       struct net_request *request);
/* Labels of letters, digits, '-' and '_' with dots between them. */
bool is_domain_name(const char *name);
