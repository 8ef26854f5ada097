/* The Connect protocol with JSON, in which E2B's clients call a sandbox's services. */
#pragma once

#include <jansson.h>

#include "api/front/e2b/request.h"
#include "lib/base/macros.h"

#define MESSAGE_MAX (16 * MIB)

/* The next message of a request that is a stream. NULL at its end, which may be a refusal. */
json_t *connect_receive(struct request *request);
/* Takes the message over. */
bool connect_send(struct request *request, json_t *message);
/* Ends a stream, with the request's refusal if it has one. */
void connect_end(struct request *request);
/* Answers a request that is no stream with its refusal. */
void connect_refuse(struct request *request);
/* When a stream that is silent from now on should send something. */
uint64_t connect_next_sign_of_life(const struct request *request);
/* The user that the client names, as a new string; or NULL. */
json_t *connect_user(const struct request *request);
