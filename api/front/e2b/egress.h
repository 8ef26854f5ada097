/* E2B's network rules as a policy of ours. There what is allowed wins, and here what is denied. */
#pragma once

#include <jansson.h>

#include "api/front/e2b/request.h"

/* Adds the policy to an operation's input, and the rules for headers to its extra fields. */
bool egress_read(struct request *request, const json_t *network, json_t *options, json_t *extra);
json_t *egress_describe(const json_t *sandbox);
