/* What a key may do. The bits are stored, so none is ever renumbered. */
#pragma once

#include "api/model/objects/rows.h"

enum scope {
	SCOPE_READ = 1 << 0,
	SCOPE_CREATE = 1 << 1,
	SCOPE_EXEC = 1 << 2,
	SCOPE_FILES = 1 << 3,
	SCOPE_LIFECYCLE = 1 << 4,
	SCOPE_NETWORK = 1 << 5,
	SCOPE_SNAPSHOTS = 1 << 6,
	SCOPE_IMAGES = 1 << 7,
	SCOPE_ENVIRONMENTS = 1 << 8,
	SCOPE_WEBHOOKS = 1 << 9,
	SCOPE_AUDIT = 1 << 10,
	SCOPE_KEYS = 1 << 11,
	SCOPE_ACCOUNT = 1 << 12,
	/* These two count only in an operator's account. */
	SCOPE_METRICS = 1 << 13,
	SCOPE_OPERATOR = 1 << 14,

	SCOPE_INSPECT = 1 << 15,
	SCOPE_VOLUMES = 1 << 16,
};

/* Also those that later versions add. */
#define SCOPES_ALL 0x7fffffffu
#define SCOPES_FOR_SANDBOXES (2u * SCOPE_IMAGES - 1)
#define SCOPES_BY_DEFAULT (SCOPES_FOR_SANDBOXES | SCOPE_INSPECT | SCOPE_VOLUMES)
#define SCOPES_OF_OPERATORS (SCOPE_METRICS | SCOPE_OPERATOR)

json_t *scopes_to_json(unsigned scopes);
unsigned scopes_from_json(const json_t *list);
const char *scope_name(enum scope scope);

/* list is one of a key's two. */
bool id_list_allows(const char *list, const char *id);
/* What makes a key wider than another, or NULL. */
const char *key_excess(const struct key_row *key, const struct key_row *other);
