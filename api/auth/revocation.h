/* Ends the requests in progress whose key has been revoked or has expired. */
#pragma once

#include "api/auth/caller.h"

void revocation_start(struct daemon *daemon);
/* Looks at them all no later than this, by daemon_now_ns, and never from within the call. */
void revocation_check_by(struct daemon *daemon, uint64_t due_ns);
/* Has the exchange cut once its caller's key or pass ends. */
void revocation_watch(struct daemon *daemon, struct exchange *exchange,
		      const struct caller *caller);

/* For one that has been watched, and may not have been cut yet. */
bool revocation_has_come(struct daemon *daemon, const struct exchange *exchange);
