/* What an operator offers of the internal network: NAME=HOST:PORT[@ACCOUNT+ACCOUNT] */
#pragma once

#include <jansson.h>

#include "api/model/network/place.h"

#define SERVICES_MAX 64

/* Several may have one name. */
struct service {
	char name[64];
	struct place target;
	const char *accounts; /* what follows the @ in the text that it was read from, or NULL */
};

int service_parse(const char *text, struct service *service, struct error *err);
/* Reads the one at *at of a list that has been checked, and moves on. False at the end. */
bool service_next(const json_t *list, size_t *at, struct service *service);

/* service is a struct service of the caller's. */
#define for_each_service(service, list) \
	for (size_t place_ = 0; service_next(list, &place_, &(service));)

/* Those of the list that are offered to an account. */
json_t *services_for_account(const json_t *list, const char *id, const char *name,
			     bool is_operator);
bool services_have_name(const json_t *list, const char *name);
/* Whether its target is one host. Only then does its name resolve. */
bool service_is_one_host(const struct service *service);

/*
 * What a guest is told for a service's name. It is in a range that is closed to guests, and only
 * sbx-egress knows where it leads. It stays the same for as long as the name does.
 */
struct cidr service_address(const struct service *service);
/* Likewise, for a name that only the upstream proxy can resolve. */
struct cidr address_of_unresolved(void);
