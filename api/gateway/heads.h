/* The proxy writes every head afresh, so that the two ends cannot read a message differently. */
#pragma once

#include "lib/proto/http.h"

#define TOKEN_HEADER "X-Sandboxer-Token"

/* With this prefix, a browser takes it from no other host and sends it to none. */
#define TOKEN_COOKIE "__Host-sbx_token"

/* Why a request cannot be passed on, or NULL. */
const char *head_find_fault(const struct http_parser *request);

/* Appends the target without our token, or any other secret of ours. */
void head_put_target(struct buffer *out, const char *target);
/*
 * The whole head, for the guest. It holds no secret of ours. With a local host, such as
 * "localhost:3000", it is as a browser in the guest would send it. That may be NULL.
 */
void head_put_request(struct buffer *out, const struct http_parser *request, const char *peer,
		      const char *local_host);
/* The header lines, for the client, who knows the local host by the public one. */
void head_put_answer(struct buffer *out, const struct http_parser *answer, const char *local_host,
		     const char *public_host);
