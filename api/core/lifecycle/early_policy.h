/*
 * A guest can hold up the order in progress for minutes, by not answering. So a policy that waits
 * behind one is put in force at once. It stays in force, whatever the orders ahead of it do, until
 * the last one that waits is stored.
 */
#pragma once

#include "api/model/network/policy.h"

struct sandbox;

/* After an order for the network is queued that has to wait. */
void early_policy_apply(struct sandbox *sandbox);
/* When the first order is one for the network, and has just been stored or has failed to be. */
void early_policy_settle(struct sandbox *sandbox, bool is_stored);
/* After a change to its grant, on which the firewall's rules depend too. */
void early_policy_renew(struct sandbox *sandbox);
/* Before the sandbox is freed. */
void early_policy_drop(struct sandbox *sandbox);

const struct net_policy *sandbox_policy_in_force(const struct sandbox *sandbox);
