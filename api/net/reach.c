#include "api/net/reach.h"

#include <sys/socket.h>

#include "lib/base/log.h"
#include "lib/base/text.h"

const struct cidr_list *reach_closed(struct net_client *net)
{
	if (attached_watch_update(&net->closed) < 0)
		log_line("read the host's addresses and routes: %m");
	return &net->closed.all;
}

/* RFC 6761, section 6.3 */
static bool is_localhost(const char *name)
{
	const char *dot = strrchr(name, '.');

	return text_equal(dot ? dot + 1 : name, "localhost");
}

/* NULL if it can open something. */
static const char *why_closed(const char *entry, struct net_client *net)
{
	struct error ignored;
	struct cidr range;

	if (cidr_parse(entry, &range, &ignored) < 0)
		return is_localhost(entry) ? "that is the sandbox itself, which needs no entry"
					   : NULL;
	if (cidr_list_covers(reach_closed(net), &range))
		return "no entry opens an internal range, a network that the host is attached to, "
		       "or "
		       "what the operator blocks";
	if (range.family == AF_INET6 && !net->facts.ipv6.family)
		return "sandboxes have no IPv6 until the operator gives 'sbx up' an --ipv6 prefix";
	return NULL;
}

void reach_check_entries(struct fields *f, const struct net_policy *policy, struct net_client *net)
{
	json_t *entry;
	size_t i;

	/* What a copy inherits is not the request's doing. */
	if (!fields_any(f, "allow"))
		return;
	json_array_foreach(policy->allow, i, entry) {
		const char *why = why_closed(json_string_value(entry), net);

		if (why)
			fields_fail(f, "allow",
				    "has \"%s\", which would open nothing: %s; leave it out",
				    json_string_value(entry), why);
	}
}
