#include "api/model/network/policy.h"

#include <openssl/sha.h>
#include <sys/socket.h>

#include "api/model/fault.h"
#include "api/model/json_values.h"
#include "api/model/network/service.h"
#include "lib/base/printable.h"

static const char *const mode_names[] = {
	[NET_INTERNET] = "internet", [NET_NONE] = "none", [NET_ALLOW_LIST] = "allowList", NULL
};

struct net_policy policy_new(enum net_mode mode)
{
	return (struct net_policy){ mode, json_array(), json_array() };
}

struct net_policy policy_copy(const struct net_policy *policy)
{
	return (struct net_policy){ policy->mode, json_incref(policy->allow),
				    json_incref(policy->deny) };
}

void policy_free(struct net_policy *policy)
{
	json_decrefp(&policy->allow);
	json_decrefp(&policy->deny);
}

/* What an entry of one of the lists must be, beyond its form. */
typedef int entry_check(const struct entry *entry, struct error *err);

static int check_allowed(const struct entry *entry, struct error *err)
{
	const struct place *place = &entry->place;

	if (*place->name && place->port != place->last_port && !place_has_every_port(place))
		return error_set(err, 0, "a name takes one port, or * for all");
	return 0;
}

static int check_beside_internet(const struct entry *entry, struct error *err)
{
	if (entry_may_name_service(entry))
		return check_allowed(entry, err);
	return error_set(err, 0,
			 "that goes only with the network \"allowList\"; beside the internet, only "
			 "services can be allowed");
}

static int check_denied(const struct entry *entry, struct error *err)
{
	if (entry_opens_addresses(entry) && !place_has_every_port(&entry->place))
		return error_set(err, 0,
				 "only ports 80 and 443 carry a name; deny the whole name, or an "
				 "address with that port");
	return 0;
}

static json_t *read_entries(const json_t *input, const char *field, entry_check *check,
			    struct error *err)
{
	autojson json_t *entries = json_array();
	struct entry entry;
	struct error why;
	json_t *item;
	size_t i;

	json_array_foreach(given(input, field), i, item) {
		const char *text = json_string_value(item) ?: "";
		autofree char *copy = xstrdup(text);

		if (entry_parse(text_trimmed(copy), &entry, &why) == 0 &&
		    check(&entry, &why) == 0) {
			json_array_append_new(entries, entry_spelling(&entry));
			continue;
		}

		autofree char *shown = printable_bytes(text, MIN(strlen(text), 80));

		(void)fault_in(err, field, "has \"%s\": %s", shown, why.text);
		return NULL;
	}
	return json_incref(entries);
}

int policy_read(const json_t *input, struct net_policy *policy, struct error *err)
{
	const char *name = given_text(input, "network");
	json_t *allow = given(input, "allow");
	enum net_mode mode = name ? NET_INTERNET : allow ? NET_ALLOW_LIST : policy->mode;

	while (name && mode_names[mode] && !text_equal(mode_names[mode], name))
		mode++;
	if (!mode_names[mode])
		return fault_in(err, "network", "is unknown");
	if (mode == NET_NONE && json_array_size(allow))
		return fault_in(err, "allow", "goes only with the network \"allowList\"");

	struct net_policy next = { .mode = mode };
	bool keeps_allowed = !allow && (!name || mode == NET_ALLOW_LIST);

	next.allow = keeps_allowed ? json_incref(policy->allow)
				   : read_entries(input, "allow",
						  mode == NET_INTERNET ? check_beside_internet
								       : check_allowed,
						  err);
	if (next.allow)
		next.deny = given(input, "deny") ? read_entries(input, "deny", check_denied, err)
						 : json_incref(policy->deny);
	if (!next.deny) {
		policy_free(&next);
		return -1;
	}
	policy_free(policy);
	*policy = next;
	return 0;
}

/* NULL if it can open something. */
static const char *why_closed(const struct entry *entry, const struct policy_bounds *bounds)
{
	const struct place *place = &entry->place;
	const char *dot = strrchr(place->name, '.');

	/* RFC 6761, section 6.3 */
	if (text_equal(dot ? dot + 1 : place->name, "localhost"))
		return "that is the sandbox itself, which needs no entry";
	if (entry_may_name_service(entry) && !services_have_name(bounds->services, place->name))
		return "a name with no dot is a service's, and the operator offers none of that "
		       "name "
		       "to this account ('sbx net services' lists them)";
	if (place->range.family && cidr_list_covers(bounds->closed, &place->range))
		return "no entry opens an internal range, a network that the host is attached to, "
		       "or what the operator blocks, but by the name of a service";
	if (place->range.family == AF_INET6 && !bounds->has_ipv6)
		return "sandboxes have no IPv6 until the operator sets a prefix with \"ipv6\"";
	return NULL;
}

int policy_require_effect(const struct net_policy *policy, const struct policy_bounds *bounds,
			  struct error *err)
{
	struct entry entry;

	for_each_entry(entry, policy->allow) {
		const char *why = why_closed(&entry, bounds);

		if (why)
			return fault_in(err, "allow",
					"has \"%s\", which would open nothing: %s; leave it out",
					entry.text, why);
	}
	return 0;
}

static bool is_short_list(const json_t *list)
{
	return !list || (json_is_array(list) && json_array_size(list) <= POLICY_LIST_MAX);
}

void policy_load(json_t *stored, struct net_policy *policy)
{
	struct error ignored;

	policy_free(policy);
	*policy = policy_new(NET_NONE);
	if (given_text(stored, "network") && is_short_list(given(stored, "allow")) &&
	    is_short_list(given(stored, "deny")))
		policy_read(stored, policy, &ignored);
}

json_t *policy_to_json(const struct net_policy *policy)
{
	return json_pack("{ss sO sO}", "network", mode_names[policy->mode], "allow", policy->allow,
			 "deny", policy->deny);
}

bool policy_is_open(const struct net_policy *policy)
{
	return policy->mode == NET_INTERNET && !json_array_size(policy->deny);
}

static bool has_entry(const json_t *list, const char *wanted)
{
	for_each_text(text, list)
		if (text_equal(text, wanted))
			return true;
	return false;
}

bool policy_is_within(const struct net_policy *policy, const struct net_policy *other)
{
	struct entry entry;

	/* Even with no network, since a later change that gives it one keeps them. */
	for_each_text(text, other->deny)
		if (!has_entry(policy->deny, text))
			return false;
	for_each_entry(entry, policy->allow)
		if (!has_entry(other->allow, entry.text) &&
		    (other->mode != NET_INTERNET || entry_may_name_service(&entry)))
			return false;
	return policy->mode == NET_NONE || other->mode == NET_INTERNET ||
	       policy->mode == other->mode;
}

uint64_t policy_fingerprint(const struct net_policy *policy)
{
	uint8_t hash[SHA256_DIGEST_LENGTH];
	uint64_t fingerprint;

	if (policy->mode != NET_ALLOW_LIST)
		return 1 + policy->mode;

	autojson json_t *whole = policy_to_json(policy);
	autofree char *text = json_dumps(whole, JSON_COMPACT);

	SHA256((const uint8_t *)text, strlen(text), hash);
	memcpy(&fingerprint, hash, sizeof(fingerprint));
	return fingerprint;
}

const char *policy_denial_of_name(const struct net_policy *policy, const char *name)
{
	struct entry entry;

	for_each_entry(entry, policy->deny)
		if (place_has_name(&entry.place, name) && place_has_every_port(&entry.place) &&
		    !entry_is_about_requests(&entry))
			return entry.text;
	return NULL;
}

bool policy_allows_name(const struct net_policy *policy, const char *name)
{
	struct entry entry;

	if (policy_denial_of_name(policy, name))
		return false;
	for_each_entry(entry, policy->allow)
		if (place_has_name(&entry.place, name))
			return true;
	return policy->mode == NET_INTERNET;
}

void policy_open_address(const struct net_policy *policy, const char *name,
			 const struct cidr *address, struct net_rule *rules, unsigned *count)
{
	struct entry entry;

	if (policy->mode != NET_ALLOW_LIST || policy_denial_of_name(policy, name))
		return;
	for_each_entry(entry, policy->allow) {
		uint16_t port = place_has_every_port(&entry.place) ? 0 : entry.place.port;

		if (*count < NET_RESOLVED_MAX && entry_opens_addresses(&entry) &&
		    !entry_may_name_service(&entry) && place_has_name(&entry.place, name))
			rules[(*count)++] = (struct net_rule){ *address, port, port, NET_OPEN };
	}
}

json_t *policy_choose_services(const struct net_policy *policy, const json_t *services)
{
	autojson json_t *names = json_object();
	json_t *chosen = json_array();
	struct entry entry;

	for_each_entry(entry, json_array_size(services) ? policy->allow : NULL)
		if (entry_may_name_service(&entry))
			json_object_set_new(names, entry.place.name, json_true());
	for_each_text(text, json_object_size(names) ? services : NULL) {
		autofree char *name = xstrndup(text, strcspn(text, "="));

		if (json_object_get(names, name))
			json_array_append_new(chosen, json_string(text));
	}
	return chosen;
}
