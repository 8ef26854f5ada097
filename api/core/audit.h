/*
 * Who asked for what. A record is written before the call is acted on, and gets its outcome a
 * moment after the answer. It holds ids, names and routes, and no other text of a client's.
 */
#pragma once

#include "api/core/call.h"

void audit_record(struct call *call);
/* The name is kept, since the id may soon lead nowhere. Either may be "". */
void audit_set_subject(struct call *call, const char *id, const char *name);
/* The status is 0 if the client has left without one. */
void audit_note_outcome(struct call *call, unsigned status);
/* For a secret that is no valid key. */
void audit_note_refused_key(struct core *core, const struct operation *operation,
			    const char *secret, const char *peer);
/* For what is deleted at nobody's request. action is the route that does the same. */
void audit_note_retention(struct core *core, int64_t account, const char *action, const char *id,
			  const char *name);
/* The chore: writes the outcomes that are waiting. */
void audit_flush(struct core *core);
