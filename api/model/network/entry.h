/* One entry of a policy's lists: [METHOD|METHOD ]HOST[:PORT][/PATH] */
#pragma once

#include <jansson.h>

#include "api/model/network/place.h"

#define ENTRY_PATH_MAX 512

struct entry {
	const char *text; /* that it was read from, and that path points into */
	char methods[64]; /* with | between them; empty for all */
	struct place place;
	const char *path; /* or NULL */
};

int entry_parse(const char *text, struct entry *entry, struct error *err);
/* Its one spelling. */
json_t *entry_spelling(const struct entry *entry);

/* Whether it asks for a look at each request. */
static inline bool entry_is_about_requests(const struct entry *entry)
{
	return *entry->methods || entry->path;
}

/* Whether it has the form of a service's name, which is a single label. */
bool entry_may_name_service(const struct entry *entry);
/* For an allowed name: no port means 80 and 443. */
bool entry_allows_port(const struct entry *entry, uint16_t port);
/* Whether an allowed name opens a port besides those two, which is done by address. */
bool entry_opens_addresses(const struct entry *entry);
bool entry_has_method(const struct entry *entry, const char *method);

/* Reads the one at *at of a list that has been checked, and moves on. False at the end. */
bool entry_next(const json_t *list, size_t *at, struct entry *entry);

/* entry is a struct entry of the caller's. */
#define for_each_entry(entry, list) for (size_t at_ = 0; entry_next(list, &at_, &(entry));)
