#include "api/front/e2b/egress.h"

#include "api/front/e2b/handlers.h"
#include "api/front/e2b/step.h"
#include "api/model/network/header_rules.h"

#define EVERYWHERE "0.0.0.0/0"

static bool covers(const char *range, const char *entry)
{
	struct place outer, inner;
	struct error ignored;

	return place_parse(range, strlen(range), &outer, &ignored) == 0 &&
	       place_parse(entry, strlen(entry), &inner, &ignored) == 0 && !*outer.name &&
	       !*inner.name && cidr_contains(&outer.range, &inner.range);
}

static bool is_covered(const json_t *ranges, const char *entry)
{
	for_each_text(range, ranges)
		if (covers(range, entry) || text_equal(range, entry))
			return true;
	return false;
}

static json_t *read_denied(struct request *request, const json_t *allowed, const json_t *denied)
{
	autojson json_t *kept = json_array();

	for_each_text(range, denied) {
		if (is_covered(allowed, range))
			continue;
		for_each_text(entry, allowed) {
			if (covers(range, entry)) {
				request_refuse(request, 400,
					       "\"allowOut\" has %s within %s of \"denyOut\", and "
					       "in Sandboxer a denial wins; deny smaller ranges, "
					       "or " EVERYWHERE,
					       entry, range);
				return NULL;
			}
		}
		json_array_append_new(kept, json_string(range));
	}
	return json_incref(kept);
}

/* To send a secret somewhere is to use its environment, which a key may be kept from. */
static bool read_rules(struct request *request, json_t *rules, json_t *extra)
{
	json_t *hosts = json_object(), *list, *rule, *value;
	const char *host, *header;
	bool names_secret = false;
	size_t i;

	json_object_set_new(extra, "headerRules", hosts);
	json_object_foreach(rules, host, list) {
		json_object_set_new(hosts, host, json_object());
		json_array_foreach(list, i, rule) {
			json_object_foreach(given(given(rule, "transform"), "headers"), header,
					    value) {
				if (!json_is_string(value))
					continue;
				json_object_set(given(hosts, host), header, value);
				names_secret |=
					!!strstr(json_string_value(value), RULES_SECRET_START);
				if (strstr(json_string_value(value), "${e2b.identity."))
					return request_refuse(
						request, 400,
						"\"rules\" must name no identity token: Sandboxer "
						"gives sandboxes none");
			}
		}
	}
	return !names_secret ||
	       (!*request->caller.key.environments && !*request->caller.key.sandboxes) ||
	       succeeds(ask(request, "getEnvironment", "{ss}", "environment", RULES_ENVIRONMENT));
}

bool egress_read(struct request *request, const json_t *network, json_t *options, json_t *extra)
{
	json_t *allowed = given(network, "allowOut"), *denied = given(network, "denyOut");
	bool is_closed = !is_covered(allowed, EVERYWHERE) &&
			 (!flag_or(request->input, "allow_internet_access", true) ||
			  is_covered(denied, EVERYWHERE));
	json_t *policy = !is_closed ? json_pack("{ss so}", "network", "internet", "deny",
						read_denied(request, allowed, denied))
			 : json_array_size(allowed)
				 ? json_pack("{sO s[]}", "allow", allowed, "deny")
				 : json_pack("{ss s[]}", "network", "none", "deny");

	return json_object_update_new(options, policy) == 0 &&
	       read_rules(request, given(network, "rules"), extra);
}

json_t *egress_describe(const json_t *sandbox)
{
	if (text_equal(text_field(sandbox, "network"), "internet"))
		return json_pack("{sO*}", "denyOut", given(sandbox, "deny"));
	return json_pack("{sO* s[s]}", "allowOut", given(sandbox, "allow"), "denyOut", EVERYWHERE);
}

void e2b_set_network(struct request *request)
{
	autojson json_t *change = json_pack("{ss}", "sandbox", request->in_path[0]),
			*extra = json_object();

	if (egress_read(request, request->input, change, extra) &&
	    succeeds(ask_with(request, "setSandboxNetwork", json_incref(change),
			      json_incref(extra))))
		request_answer(request, 204, NULL);
}
