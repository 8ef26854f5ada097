/* Files' bytes, between an E2B client and an operation. */
#pragma once

#include "api/front/e2b/step.h"

/* All of the request's body. step_answer tells how it went. */
void transfer_send_body(struct request *request, struct step *step);
/* Answers with the operation's bytes. */
void transfer_download(struct request *request, const char *operation, json_t *input,
		       json_t *extra);
