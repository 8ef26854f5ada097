#include "api/model/policy.h"

#include <ctype.h>
#include <openssl/sha.h>
#include <sys/socket.h>

#include "api/model/fault.h"
#include "api/model/json_values.h"
#include "lib/base/printable.h"

#define LABEL_MAX 63

static const char *const mode_names[] = {
	[NET_INTERNET] = "internet", [NET_NONE] = "none", [NET_ALLOW_LIST] = "allowList", NULL
};

const char *policy_mode_name(enum net_mode mode)
{
	return mode_names[mode];
}

bool is_domain_name(const char *name)
{
	if (!text_is_name(name, DNS_NAME_MAX, "-_."))
		return false;
	for (size_t len; (len = strcspn(name, ".")) && len <= LABEL_MAX; name += len + 1)
		if (!name[len])
			return true;
	return false;
}

static bool is_meant_as_range(const char *entry)
{
	size_t len = strcspn(entry, "/");

	return strspn(entry, "0123456789.") >= len ||
	       (strchr(entry, ':') && strspn(entry, "0123456789abcdefABCDEF:.") >= len);
}

/* Gives its one spelling, or NULL. */
static json_t *normalize(const char *entry, struct error *err)
{
	autofree char *name = xstrdup(entry);
	size_t len = strlen(name);
	struct cidr range;

	if (len && is_meant_as_range(entry))
		return cidr_parse(entry, &range, err) < 0 ? NULL : json_string(cidr_text(&range));
	for (size_t i = 0; i < len; i++)
		name[i] = tolower((unsigned char)name[i]);
	if (len && name[len - 1] == '.')
		name[len - 1] = '\0';
	if (is_domain_name(text_after(name, "*.") ?: name))
		return json_string(name);
	error_set(err, 0,
		  "write a range like 192.0.2.0/24, or an ASCII name like example.com or "
		  "*.example.com, with no scheme, port or path");
	return NULL;
}

static json_t *read_entries(const json_t *listed, struct error *err)
{
	autojson json_t *entries = json_array();
	struct error why;
	json_t *entry;
	size_t i;

	json_array_foreach(listed, i, entry) {
		const char *text = json_string_value(entry) ?: "";

		if (json_array_append_new(entries, normalize(text, &why)) == 0)
			continue;
		autofree char *shown = printable_bytes(text, MIN(strlen(text), 80));

		(void)fault_in(err, "allow", "has \"%s\": %s", shown, why.text);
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
	if (mode != NET_ALLOW_LIST && json_array_size(allow))
		return fault_in(err, "allow", "goes only with the network \"allowList\"");
	json_t *entries = allow || mode != NET_ALLOW_LIST ? read_entries(allow, err)
							  : json_incref(policy->allow);

	if (!entries)
		return -1;
	json_decref(policy->allow);
	*policy = (struct net_policy){ mode, entries };
	return 0;
}

/* NULL if it can open something. */
static const char *why_closed(const char *entry, const struct cidr_list *closed, bool has_ipv6)
{
	const char *dot = strrchr(entry, '.');
	struct error ignored;
	struct cidr range;

	/* RFC 6761, section 6.3 */
	if (cidr_parse(entry, &range, &ignored) < 0)
		return text_equal(dot ? dot + 1 : entry, "localhost")
			       ? "that is the sandbox itself, which needs no entry"
			       : NULL;
	if (cidr_list_covers(closed, &range))
		return "no entry opens an internal range, a network that the host is attached to, "
		       "or what the operator blocks";
	if (range.family == AF_INET6 && !has_ipv6)
		return "sandboxes have no IPv6 until the operator sets a prefix with \"ipv6\"";
	return NULL;
}

int policy_require_effect(const struct net_policy *policy, const struct cidr_list *closed,
			  bool has_ipv6, struct error *err)
{
	for_each_text(entry, policy->allow) {
		const char *why = why_closed(entry, closed, has_ipv6);

		if (why)
			return fault_in(err, "allow",
					"has \"%s\", which would open nothing: %s; leave it out",
					entry, why);
	}
	return 0;
}

void policy_load(json_t *stored, struct net_policy *policy)
{
	json_t *allow = given(stored, "allow");
	struct error ignored;

	if (given_text(stored, "network") && (!allow || json_is_array(allow)) &&
	    json_array_size(allow) <= NET_ALLOWED_MAX && policy_read(stored, policy, &ignored) == 0)
		return;
	json_decref(policy->allow);
	*policy = (struct net_policy){ NET_NONE, json_array() };
}

static bool matches(const char *pattern, const char *name)
{
	const char *suffix = text_after(pattern, "*");
	size_t len = strlen(name);

	if (!suffix)
		return text_equal(pattern, name) && !is_meant_as_range(pattern);
	return len > strlen(suffix) && text_equal(name + len - strlen(suffix), suffix);
}

bool policy_allows_name(const struct net_policy *policy, const char *name)
{
	json_t *entry;
	size_t i;

	json_array_foreach(policy->allow, i, entry)
		if (matches(json_string_value(entry), name))
			return true;
	return policy->mode == NET_INTERNET;
}

static bool has_entry(const json_t *list, const json_t *wanted)
{
	json_t *entry;
	size_t i;

	json_array_foreach(list, i, entry)
		if (json_equal(entry, wanted))
			return true;
	return false;
}

bool policy_is_within(const struct net_policy *policy, const struct net_policy *other)
{
	json_t *entry;
	size_t i;

	if (policy->mode == NET_NONE || other->mode == NET_INTERNET)
		return true;
	json_array_foreach(policy->allow, i, entry)
		if (!has_entry(other->allow, entry))
			return false;
	return policy->mode == other->mode;
}

uint64_t policy_fingerprint(const struct net_policy *policy)
{
	uint8_t hash[SHA256_DIGEST_LENGTH];
	uint64_t fingerprint;

	if (policy->mode != NET_ALLOW_LIST)
		return 1 + policy->mode;

	autofree char *text = json_dumps(policy->allow, JSON_COMPACT);

	SHA256((const uint8_t *)text, strlen(text), hash);
	memcpy(&fingerprint, hash, sizeof(fingerprint));
	return fingerprint;
}

void policy_to_request(const struct net_policy *policy, const struct cidr *resolved, unsigned count,
		       struct net_request *request)
{
	struct error ignored;
	json_t *entry;
	size_t i;

	request->mode = policy->mode;
	request->fingerprint = policy_fingerprint(policy);
	request->allowed_count = 0;
	json_array_foreach(policy->allow, i, entry)
		if (cidr_parse(json_string_value(entry), &request->ranges[request->allowed_count],
			       &ignored) == 0)
			request->allowed_count++;
	request->resolved_count = count;
	for (i = 0; i < count; i++)
		request->ranges[request->allowed_count + i] = resolved[i];
}
