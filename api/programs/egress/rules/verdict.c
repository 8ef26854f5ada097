#include "api/programs/egress/rules/verdict.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sys/socket.h>

#include "api/model/json_values.h"
#include "api/model/network/binding.h"
#include "api/programs/egress/rules/path_rule.h"
#include "lib/proto/url.h"

#define PORT_SMTP 25

#define for_each(entry, entries)                          \
	for (const struct entry *(entry) = (entries).all; \
	     (entry) < (entries).all + (entries).count; (entry)++)
#define refuse(reason, ...) (snprintf(reason, REASON_SIZE, __VA_ARGS__), false)

const char *target_host(const struct target *target, char text[CIDR_TEXT_SIZE])
{
	return *target->name ? target->name : cidr_format(&target->address, text);
}

/* Some resolvers take 0x7f.1 and the like for an address. No top-level domain starts with a digit.
 */
static bool claims_domain(const struct target *target)
{
	const char *dot = strrchr(target->name, '.');

	return is_domain_name(target->name) && dot && !isdigit((uint8_t)dot[1]);
}

/* With NULL, to any host. */
static bool has_secrets(const struct rules *rules, const char *host, uint16_t port)
{
	json_t *secret;
	size_t i;

	json_array_foreach(rules->secrets, i, secret)
		if (host ? binding_has_host(given(secret, "binding"), host, port)
			 : binding_has_port(given(secret, "binding"), port))
			return true;
	return false;
}

static const struct entry *find_range(struct entries entries, const struct cidr *address,
				      uint16_t port)
{
	for_each(entry, entries)
		if (entry->place.range.family && cidr_contains(&entry->place.range, address) &&
		    place_has_port(&entry->place, port))
			return entry;
	return NULL;
}

static bool find_service(const struct rules *rules, const struct target *target,
			 struct verdict *verdict)
{
	struct service each;

	for_each_service(each, rules->services) {
		struct cidr own = service_address(&each);
		bool is_named = service_is_one_host(&each) && cidr_equal(&own, &target->address);
		bool is_asked_for = false;

		for_each(entry, rules->allow)
			is_asked_for |= text_equal(entry->place.name, each.name) &&
					place_has_port(&entry->place, target->port);
		if (!is_asked_for || !place_has_port(&each.target, target->port) ||
		    (!is_named && !cidr_contains(&each.target.range, &target->address)))
			continue;
		copy_text(verdict->service, each.name);
		verdict->server =
			is_named ? each.target : (struct place){ .range = target->address };
		return true;
	}
	return false;
}

static bool denies(const struct entry *entry, const struct target *target,
		   const struct verdict *verdict)
{
	return place_has_port(&entry->place, target->port) &&
	       (place_has_name(&entry->place, target->name) ||
		place_has_name(&entry->place, verdict->service) ||
		place_has_name(&entry->place, verdict->server.name));
}

/* A service's name opens nothing but the service, and nothing else opens that. */
static bool allows(const struct entry *entry, const struct target *target,
		   const struct verdict *verdict)
{
	if (*verdict->service)
		return text_equal(entry->place.name, verdict->service) &&
		       place_has_port(&entry->place, target->port);
	return !entry_may_name_service(entry) && claims_domain(target) &&
	       place_has_name(&entry->place, target->name) &&
	       entry_allows_port(entry, target->port);
}

static bool is_loopback(const struct cidr *address)
{
	static const struct cidr ipv4 = { AF_INET, 8, { 127 } },
				 ipv6 = { AF_INET6, 128, { [15] = 1 } };

	return cidr_contains(&ipv4, address) || cidr_equal(&ipv6, address);
}

bool verdict_on_address(const struct rules *rules, const struct verdict *verdict,
			const struct cidr *address, uint16_t port, char reason[REASON_SIZE])
{
	const struct entry *denial = find_range(rules->deny, address, port);
	struct node_rules *node = rules->node;

	if (denial)
		return refuse(reason, "the rule \"%.200s\" denies its address", denial->text);
	if (node->is_offline && !(*verdict->service && is_loopback(address)))
		return refuse(reason, "the node is offline");
	if (cidr_list_covers(&node->forbidden, address) ||
	    (!*verdict->service && (attached_watch_update(&node->closed) < 0 ||
				    cidr_list_covers(&node->closed.all, address))))
		return refuse(reason, "its address is internal");
	return *verdict->service || port != PORT_SMTP || refuse(reason, "port 25 is blocked");
}

bool verdict_opens_address(const struct rules *rules, const struct cidr *address, uint16_t port)
{
	struct cidr unresolved = address_of_unresolved();

	return !cidr_equal(address, &unresolved) &&
	       (rules->policy.mode == NET_INTERNET || find_range(rules->allow, address, port) ||
		(!is_web_port(port) && find_range(rules->resolved, address, port)));
}

static bool judge_service(const struct target *target, struct verdict *verdict)
{
	const char *name = verdict->server.name;

	/* Its address may serve other internal sites too. */
	verdict->is_about_name |= *name && is_web_port(target->port);
	if (!*name || !is_web_port(target->port) || text_equal(target->name, name))
		return true;
	return refuse(verdict->refusal, "the service %s is only for the name %s", verdict->service,
		      name);
}

static bool judge_public(const struct rules *rules, const struct target *target, bool is_listed,
			 struct verdict *verdict)
{
	bool is_open = verdict_opens_address(rules, &target->address, target->port);
	bool is_name_allowed =
		is_listed || (rules->policy.mode == NET_INTERNET && claims_domain(target));

	if (rules->node->is_offline)
		return refuse(verdict->refusal, "the node is offline");
	/* A secret goes only to where we have found the name ourselves. */
	verdict->has_secrets &=
		is_name_allowed || text_equal(target_text(target), cidr_text(&target->address));
	if (is_name_allowed && (!is_open || verdict->has_secrets || rules->node->has_proxy)) {
		verdict->server = (struct place){ 0 };
		copy_text(verdict->server.name, target->name);
		verdict->is_about_name = true;
		return true;
	}
	/* Only here: that the address is open says nothing of where the name leads. */
	verdict->needs_allowing_rule &= !is_open;
	if (is_open)
		return true;
	if (!claims_domain(target))
		return refuse(verdict->refusal,
			      "it names no host, and its address is not on the allow list");
	return refuse(verdict->refusal, "%s is not on the allow list for port %u", target->name,
		      target->port);
}

static bool judge(const struct rules *rules, const struct target *target, struct verdict *verdict)
{
	bool is_service = find_service(rules, target, verdict), is_listed = false;
	bool is_listed_whole = false;

	if (rules->policy.mode == NET_NONE)
		return refuse(verdict->refusal, "this sandbox has no network");
	for_each(entry, rules->deny) {
		verdict->is_about_name |= !!*entry->place.name;
		if (denies(entry, target, verdict) && !entry_is_about_requests(entry))
			return refuse(verdict->refusal, "the rule \"%.300s\" denies it",
				      entry->text);
		verdict->has_request_rules |= denies(entry, target, verdict);
	}
	for_each(entry, rules->allow) {
		is_listed |= allows(entry, target, verdict);
		is_listed_whole |=
			allows(entry, target, verdict) && !entry_is_about_requests(entry);
	}
	verdict->needs_allowing_rule = is_listed && !is_listed_whole;
	verdict->has_secrets = has_secrets(rules, target_text(target), target->port);
	if (!(is_service ? judge_service(target, verdict)
			 : judge_public(rules, target, is_listed, verdict)))
		return false;
	verdict->has_request_rules |= verdict->needs_allowing_rule;
	return *verdict->server.name || verdict_on_address(rules, verdict, &verdict->server.range,
							   target->port, verdict->refusal);
}

struct verdict verdict_on_connection(const struct rules *rules, const struct target *target)
{
	struct verdict verdict = { .server.range = target->address };

	judge(rules, target, &verdict);
	verdict.server.port = verdict.server.last_port = target->port;
	return verdict;
}

bool verdict_needs_first_bytes(const struct rules *rules, const struct target *target)
{
	return is_web_port(target->port) || has_secrets(rules, NULL, target->port) ||
	       verdict_on_connection(rules, target).has_request_rules;
}

bool request_overrides_itself(const char *target, const struct header_list *headers)
{
	static const char *const patterns[] = { "x[-_]http[-_]method*", "x[-_]method[-_]override",
						"x[-_]original[-_]ur[il]", "x[-_]rewrite[-_]url" };
	const char *query = strchr(target, '?');
	autobuffer struct buffer plain = { 0 };

	for_each_header(header, headers)
		for (size_t i = 0; (*header->name | ' ') == 'x' && i < ARRAY_SIZE(patterns); i++)
			if (fnmatch(patterns[i], header->name, FNM_CASEFOLD) == 0)
				return true;
	if (query)
		url_unescape(&plain, query, strlen(query), false);
	return memmem(buffer_text(&plain), plain.len, "?_method=", strlen("?_method=")) ||
	       memmem(buffer_text(&plain), plain.len, "&_method=", strlen("&_method="));
}

static bool refuse_with_rules(const struct rules *rules, const struct target *target,
			      const struct verdict *verdict, char reason[REASON_SIZE])
{
	autobuffer struct buffer listed = { 0 };

	for_each(entry, rules->allow)
		if (allows(entry, target, verdict))
			buffer_printf(&listed, "%s\"%s\"", listed.len ? ", " : "", entry->text);
	return refuse(reason, "this host is allowed only for %.360s", buffer_text(&listed));
}

bool verdict_on_request(const struct rules *rules, const struct target *target,
			const struct verdict *verdict, const struct request *request,
			char reason[REASON_SIZE])
{
	if (!verdict->has_request_rules)
		return true;
	if (request->overrides_itself)
		return refuse(reason, "this host has rules, and so takes no header or parameter "
				      "that overrides the method or the path");
	if (!path_is_plain(request->path))
		return refuse(reason, "this host has rules, and so takes no path with \"..\" or "
				      "the like, or of over 8 KiB");
	for_each(entry, rules->deny)
		if (denies(entry, target, verdict) && entry_has_method(entry, request->method) &&
		    path_may_be_under(request->path, entry->path ?: "/"))
			return refuse(reason, "the rule \"%.360s\" denies it", entry->text);
	for_each(entry, rules->allow)
		if (allows(entry, target, verdict) && entry_has_method(entry, request->method) &&
		    path_is_surely_under(request->path, entry->path ?: "/"))
			return true;
	return !verdict->needs_allowing_rule || refuse_with_rules(rules, target, verdict, reason);
}
