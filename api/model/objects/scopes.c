#include "api/model/objects/scopes.h"

static const char *const names[] = { "read",	"create",    "exec",	"files",	"lifecycle",
				     "network", "snapshots", "images",	"environments", "webhooks",
				     "audit",	"keys",	     "account", "metrics",	"operator",
				     "inspect", "volumes" };

const char *scope_name(enum scope scope)
{
	return names[__builtin_ctz(scope)];
}

json_t *scopes_to_json(unsigned scopes)
{
	json_t *list = json_array();

	for (unsigned i = 0; i < ARRAY_SIZE(names); i++)
		if (scopes & BIT(i))
			json_array_append_new(list, json_string(names[i]));
	return list;
}

unsigned scopes_from_json(const json_t *list)
{
	unsigned scopes = 0;

	for (size_t at = 0; at < json_array_size(list); at++)
		for (unsigned i = 0; i < ARRAY_SIZE(names); i++)
			scopes |= text_equal(names[i], json_string_value(json_array_get(list, at)))
				  << i;
	return scopes;
}

bool id_list_allows(const char *list, const char *id)
{
	return !*list || (is_machine_id(id) && strstr(list, id));
}

static bool is_within(const char *list, const char *other)
{
	if (!*list || !*other)
		return !*other;
	for (; strlen(list) > MACHINE_ID_DIGITS; list += MACHINE_ID_SIZE)
		if (!memmem(other, strlen(other), list, MACHINE_ID_SIZE))
			return false;
	return true;
}

const char *key_excess(const struct key_row *key, const struct key_row *other)
{
	if (key->scopes & ~other->scopes)
		return "more scopes";
	if (!is_within(key->sandboxes, other->sandboxes) || (*other->mark && !*key->mark))
		return "more sandboxes";
	if (!is_within(key->environments, other->environments))
		return "more environments";
	if (other->expires_ns && (!key->expires_ns || key->expires_ns > other->expires_ns))
		return "a later expiry";
	return NULL;
}
