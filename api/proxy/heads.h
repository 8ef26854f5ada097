/* The proxy writes every head afresh, so that the two ends cannot read a message differently. */
#pragma once

#include "lib/proto/http.h"

#define TOKEN_HEADER "X-Sandboxer-Token"
#define TOKEN_PARAMETER "sbx_token"
/* With this prefix, a browser takes it from no other host and sends it to none. */
#define TOKEN_COOKIE "__Host-sbx_token"

/* Why a request cannot be passed on, or NULL. */
const char *head_find_fault(const struct http_parser *request);
bool head_asks_for_websocket(const struct http_parser *request);
bool head_is_chunked(const struct http_parser *message);

/* Appends the target without our token, or any other secret of ours. */
void head_put_target(struct buffer *out, const char *target);
/* The whole head, for the guest. It holds no secret of ours. */
void head_put_request(struct buffer *out, const struct http_parser *request, const char *peer);
/* The header lines, for the client. */
void head_put_answer(struct buffer *out, const struct http_parser *answer);

/* The next "a=b" of a list with this separator, without the spaces around it. *rest may be NULL. */
bool head_next_item(const char **rest, char separator, struct buffer *item);
