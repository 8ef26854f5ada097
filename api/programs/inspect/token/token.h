/* A JWS in compact form (RFC 7515), taken apart. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/fields.h"

struct token {
	struct buffer signed_bytes, signature;
	json_t *header;
	json_t *claims; /* NULL if the payload is no JSON object */
};

/* Gives what is wrong with it, or NULL. Space around it and a "Bearer " are passed over. */
const char *token_parse(const char *text, struct token *token);
void token_free(struct token *token);

#define autotoken __attribute__((cleanup(token_free)))

/* Only the one spelling that an encoder gives: no padding, and no stray bits at the end. */
bool base64url_decode(struct buffer *out, const char *text, size_t len);
