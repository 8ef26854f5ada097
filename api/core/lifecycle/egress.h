/* What sbx-egress is told of sandboxes, and what it reports of them. */
#pragma once

#include "api/core/core.h"
#include "api/model/network/firewall_plan.h"
#include "api/model/network/net_log.h"

struct sandbox;

void egress_start(struct core *core);
/* After a change to its policy, its grant or its switches. That is in force on return. */
void egress_review(struct sandbox *sandbox);
/* Likewise, after a change to an environment's content. */
void egress_review_environment(struct core *core, const struct environment_row *row);

/* With the policy that is in force. It points into the sandbox. */
struct firewall_needs egress_needs_of(const struct sandbox *sandbox);
/* What the operator offers to an account, and what a sandbox gets of that. */
json_t *egress_services_of_account(struct core *core, int64_t account);
json_t *egress_services_of(const struct sandbox *sandbox);
/* Adds to its network log, unless it has none. */
void egress_note(struct sandbox *sandbox, struct net_event event);
/* After another node's change, and when the database is lost: what cannot be read is not sent. */
void egress_review_secrets(struct core *core);
