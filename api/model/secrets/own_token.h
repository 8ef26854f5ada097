/* The token with which a sandbox reaches the API from inside. */
#pragma once

#include "api/model/objects/spec.h"
#include "api/model/secret.h"

#define OWN_TOKEN_PREFIX KEY_PREFIX "self_"
#define OWN_TOKEN_SIZE (sizeof(OWN_TOKEN_PREFIX) + KEY_DIGITS)

bool own_token_is_offered(const struct sandbox_spec *spec);
void own_token_derive(int64_t account, const char *id, char token[OWN_TOKEN_SIZE]);
/* Any of the account's will do, so that what runs on in a fork goes on to act on the fork. */
bool own_token_is_of(int64_t account, const char *token);
