/* Where one sandbox may go. */
#pragma once

#include "api/model/net_protocol.h"
#include "api/model/network/entry.h"
#include "lib/net/cidr_list.h"

#define POLICY_LIST_MAX 256

/* The lists hold entries, each in its one spelling. Nobody changes the arrays. */
struct net_policy {
	enum net_mode mode;
	json_t *allow; /* with the internet, only services */
	json_t *deny;
};

/* What a node has to offer to one account. */
struct policy_bounds {
	const struct cidr_list *closed;
	bool has_ipv6;
	const json_t *services;
};

struct net_policy policy_new(enum net_mode mode);
struct net_policy policy_copy(const struct net_policy *policy);
void policy_free(struct net_policy *policy);

/* Lays the fields "network", "allow" and "deny" over policy, if they are there. */
int policy_read(const json_t *input, struct net_policy *policy, struct error *err);
/* Refuses an allowed entry that could open nothing. */
int policy_require_effect(const struct net_policy *policy, const struct policy_bounds *bounds,
			  struct error *err);
/* Replaces policy with a stored one. What cannot be read in full means no network. */
void policy_load(json_t *stored, struct net_policy *policy);
json_t *policy_to_json(const struct net_policy *policy);

/* The whole internet, with nothing denied. */
bool policy_is_open(const struct net_policy *policy);
/* Whether the other allows all that this one does. Entries of lists must be the same to count. */
bool policy_is_within(const struct net_policy *policy, const struct net_policy *other);
uint64_t policy_fingerprint(const struct net_policy *policy);

/* These take a name in lower case, with no dot at its end. */

/* The entry that denies all of it, or NULL. */
const char *policy_denial_of_name(const struct net_policy *policy, const char *name);
/* Whether it may be looked up. */
bool policy_allows_name(const struct net_policy *policy, const char *name);
/* Adds the rules by which one of its addresses opens, up to NET_RESOLVED_MAX in all. */
void policy_open_address(const struct net_policy *policy, const char *name,
			 const struct cidr *address, struct net_rule *rules, unsigned *count);
/* Those of the services that it asks for. */
json_t *policy_choose_services(const struct net_policy *policy, const json_t *services);
