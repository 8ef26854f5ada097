/*
 * What an E2B client shows in place of a key. A token names one thing and a key, and is signed by
 * this node. It has that key's rights over the thing, and ends with the key.
 */
#pragma once

#include "api/front/e2b/request.h"

/*
 * A sandbox's note has its "template", the "keys" that have tokens for it, the "portKey" that
 * has opened its ports, and what was asked for those: "isPublic", "maskedHost" and "autoResume".
 */
#define NOTE_OF_SANDBOX "sandbox"

/* subject has as many digits as an id. */
json_t *token_make(const char *kind, const char *subject, const char *key_id);
/* Makes its key the request's caller, and gives its subject. */
bool token_admit(struct request *request, const char *kind, const char *token,
		 char subject[MACHINE_ID_SIZE]);
/* For a sandbox's ports. */
json_t *token_for_traffic(const char *sandbox, const char *key_id);
bool token_opens_ports(struct core *core, const char *sandbox, const char *token,
		       struct caller *holder);
bool token_admit_traffic(struct request *request);
/* For a URL of request->sandbox, or with none of any. operation is "read" or "write". */
bool token_admit_signature(struct request *request, const char *operation);
