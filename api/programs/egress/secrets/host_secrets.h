/* The secrets that are bound to one connection's host. */
#pragma once

#include <jansson.h>

#include "api/programs/egress/parse/header_list.h"
#include "api/programs/egress/secrets/needles.h"

/* All zeroes is none. */
struct host_secrets {
	json_t *all;		 /* as grant_bound_secrets gives them */
	struct needles *needles; /* NULL if there are none */
};

/* hidden is one more text to keep out of answers, or NULL. It is the same in every call. */
void host_secrets_choose(struct host_secrets *secrets, const json_t *all, const char *host,
			 uint16_t port, const char *hidden);
void host_secrets_free(struct host_secrets *secrets);

/* Puts values in the place of placeholders, and adds those secrets to used. */
void host_secrets_put_in(const struct host_secrets *secrets, struct header_list *headers,
			 json_t *used);
/* Whether it still has each of those, though maybe with another value. */
bool host_secrets_include(const struct host_secrets *secrets, const json_t *used);
