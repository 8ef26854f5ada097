/* E2B's protocol: its API, and the services that it has in each sandbox, which we serve from here.
 */
#pragma once

#include "api/front/e2b/request.h"
#include "api/gateway/peers/hand_over.h"

/* False if the request is for none of its routes. sandbox is the one in the host's name, or "". */
bool e2b_serve(struct core *core, struct exchange *exchange, const char *sandbox);
/* Checks a message against the schema of that name in inputs.yaml. */
bool e2b_check(struct request *request, const char *schema, json_t *message);
/* In a cluster, for a request that only a certain node can serve. As hand_over_by_text. */
bool e2b_hand_over(const struct handing *handing, struct exchange *exchange, const char *sandbox);
