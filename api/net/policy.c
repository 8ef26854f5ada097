#include "api/net/policy.h"

#include <ctype.h>
#include <openssl/sha.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/printable.h"
#include "lib/base/text.h"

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

static json_t *read_entries(struct fields *f, json_t *given)
{
	json_t *entries = json_array(), *entry;
	struct error err;
	size_t i;

	json_array_foreach(given, i, entry) {
		const char *text = json_string_value(entry);

		if (!text) {
			fields_fail(f, "allow", "must be an array of strings");
		} else if (json_array_append_new(entries, normalize(text, &err)) < 0) {
			autofree char *shown = printable_bytes(text, MIN(strlen(text), 80));

			fields_fail(f, "allow", "has \"%s\": %s", shown, err.text);
		}
	}
	return entries;
}

void policy_read(struct fields *f, struct net_policy *policy)
{
	json_t *allow = fields_array(f, "allow", NET_ALLOWED_MAX);
	enum net_mode mode = fields_choice(f, "network", mode_names);

	if (json_is_string(json_object_get(f->object, "network")))
		policy->mode = mode;
	else if (allow)
		policy->mode = NET_ALLOW_LIST;
	if (policy->mode != NET_ALLOW_LIST && json_array_size(allow))
		fields_fail(f, "allow", "goes only with the network \"allowList\"");
	if (allow || policy->mode != NET_ALLOW_LIST) {
		json_decref(policy->allow);
		policy->allow = read_entries(f, allow);
	}
}

void policy_load(json_t *stored, struct net_policy *policy)
{
	struct error ignored;
	struct fields f = fields_begin(stored, &ignored);

	fields_require(&f, "network");
	policy_read(&f, policy);
	if (!f.failed)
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
