/*
 * Who asked for what. A record is written before the request is acted on, and gets its outcome a
 * moment after the answer. It holds ids, names and routes, and no other text of a client's.
 */
#pragma once

#include "api/auth/caller.h"

void audit_start(struct daemon *daemon);
void audit_record(const struct caller *caller, struct exchange *exchange, const char *method,
		  const char *pattern);
void audit_set_subject(struct exchange *exchange, const char *id);
/* The name is kept, since the id may soon lead nowhere. Either may be "". */
void audit_set_named_subject(struct exchange *exchange, const char *id, const char *name);
/* For a secret that is no valid key: in the log of its account, or else in the first operator's. */
void audit_note_refused_key(struct exchange *exchange, const char *secret, const char *method,
			    const char *pattern);
/* For what is deleted at nobody's request. action is the route that does the same. */
void audit_note_retention(int64_t account, const char *action, const char *id, const char *name);
/* For an http_server. It counts every answer, too. */
void audit_note_outcome(struct exchange *exchange, unsigned status);
/* Writes the outcomes that are waiting. */
void audit_flush(void);
