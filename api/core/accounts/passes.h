/* What sign-ins and desktop links have in common. Each that gives a bool answers if that is false.
 */
#pragma once

#include "api/core/call.h"

/* Stores a new one that lasts for the input's "expiresInMs", and answers with its link to page. */
void passes_issue(struct call *call, enum pass_kind kind, const char *sandbox_id,
		  uint64_t default_ms, const char *page);
/* Those of a sandbox, or with "" the sign-ins of the caller's key. */
void passes_list(struct call *call, const char *sandbox_id, const char *name);
void passes_revoke(struct call *call, const char *sandbox_id, const char *id);
/* For a page's call, which has not been admitted: its caller is the pass with the input's "secret".
 */
bool passes_admit(struct call *call, enum pass_kind kind, struct pass_row *pass);

/* For the dashboard. It spends a link, and the answer has a "cookie" and its "maxAge" too. */
void op_sign_in(struct call *call);
