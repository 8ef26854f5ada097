/*
 * What keeps a secret out of guests: an object with the "hosts" that it may be sent to, the
 * "headers" that it may be sent in, and the "prefix" that its placeholders keep.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "api/model/network/place.h"

#define BOUND_VALUE_MIN 8
#define BOUND_VALUE_MAX 8192

/*
 * Lays the fields "onlyTo", "headers" and "keepPrefix" over the binding that was there before, if
 * any. Gives NULL, with a problem that follows the secret's name.
 */
json_t *binding_read(const json_t *input, const json_t *before, const char *value,
		     const char **problem);
/* A new one, as long as the value if that leaves room. */
json_t *binding_make_placeholder(const json_t *binding, const char *value);
/* Adds those that are not in the array yet. */
void binding_add_ports(const json_t *binding, json_t *ports);

/* host is a name in lower case, or an address. */
bool binding_has_host(const json_t *binding, const char *host, uint16_t port);
bool binding_has_port(const json_t *binding, uint16_t port);
bool binding_has_header(const json_t *binding, const char *name);
