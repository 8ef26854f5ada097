#include "api/programs/net/obstacles.h"

#include <regex.h>
#include <stdio.h>

#include "api/programs/net/nft.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define HANDLE " # handle "
/* A rule that is for every packet, and only notes it or ends it. iptables' have the word xt. */
#define CLOSING_RULE                                                                            \
	"^\t*(counter packets [0-9]+ bytes [0-9]+ |limit rate [^ ]+ (burst [0-9]+ packets )?)*" \
	"(# |drop|reject|log|xt target \"?(reject|log)|(jump|goto) [^ ]*(drop|reject|deny))"

/* One of another table that packets pass on their way through the host, or to it. */
struct base_chain {
	char hook[16], family[16], table[64], name[64];
	bool drops_by_policy;
};

typedef void chain_visitor(const struct node *node, const struct base_chain *chain, void *context);

static bool matters(const struct node *node, const struct base_chain *chain)
{
	bool has_ipv4 = text_equal(chain->family, "ip") || text_equal(chain->family, "inet");

	if (text_after(chain->table, "sandboxer") ||
	    !text_is_name(chain->table, sizeof(chain->table), "-_.") ||
	    !text_is_name(chain->name, sizeof(chain->name), "-_."))
		return false;
	if (text_equal(chain->hook, "forward"))
		return has_ipv4 || (text_equal(chain->family, "ip6") && node->facts.ipv6.family);
	return has_ipv4 && text_equal(chain->hook, "input");
}

static int visit_chains(const struct node *node, chain_visitor *visit, void *context,
			struct error *err)
{
	const char *listing = nft_run("list chains", err);
	autofree char *lines = xstrdup(listing ?: "");
	struct base_chain chain = { 0 };

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		if (sscanf(line, "table %15s %63s", chain.family, chain.table) == 2 ||
		    sscanf(line, " chain %63s", chain.name) == 1 ||
		    sscanf(line, " type filter hook %15s", chain.hook) != 1)
			continue;
		chain.drops_by_policy = strstr(line, "policy drop");
		if (matters(node, &chain))
			visit(node, &chain, context);
	}
	return listing ? 0 : -1;
}

/* NULL if there is no such chain. With "" for a name, it is the whole table. */
static char *list(const struct base_chain *chain, const char *name)
{
	autofree char *command = xasprintf("list %s %s %s %s", *name ? "chain" : "table",
					   chain->family, chain->table, name);
	struct error ignored;
	const char *listing = nft_run(command, &ignored);

	return listing ? xstrdup(listing) : NULL;
}

static bool forwards(const struct base_chain *chain)
{
	return text_equal(chain->hook, "forward");
}

static bool is_firewallds(const struct base_chain *chain)
{
	return text_equal(chain->table, "firewalld");
}

/* Ours go into ufw's chain for such rules, since the chain after that logs packets as blocked. */
static char *choose_place(const struct base_chain *chain, const char *rules)
{
	autofree char *of_ufw = xasprintf("ufw%s-after-%s",
					  text_equal(chain->family, "ip6") ? "6" : "", chain->hook);

	return xstrdup(strstr(rules, of_ufw) ? of_ufw : chain->name);
}

/* The handle of the first of the closing rules that a chain ends with, or 0. */
static uint64_t find_closing_rules(const char *rules, bool *drop)
{
	autofree char *lines = xstrdup(rules);
	uint64_t first = 0;
	regex_t closing;

	*drop = false;
	if (regcomp(&closing, CLOSING_RULE, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
		abort();
	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		const char *handle = strstr(line, HANDLE);

		if (!handle)
			continue;
		if (regexec(&closing, line, 0, NULL, 0) != 0) {
			first = 0;
			*drop = false;
			continue;
		}
		first = first ?: strtoull(handle + strlen(HANDLE), NULL, 10);
		*drop |= strcasestr(line, "drop") || strcasestr(line, "reject") ||
			 strcasestr(line, "deny");
	}
	regfree(&closing);
	return first;
}

static bool has_rule_for_taps(const struct node *node, const char *rules, const char *key)
{
	autofree char *ours = xasprintf("%s \"%s-*\"", key, node->anchor);
	autofree char *operators = xasprintf("%s \"" ANY_TAP "\"", key);

	return rules && (strstr(rules, ours) || strstr(rules, operators));
}

/* Gives the chain that our rules belong in, if this one is in the way; or NULL. */
static char *examine(const struct node *node, const struct base_chain *chain)
{
	autofree char *rules = list(chain, chain->name);
	bool ends_in_drop;

	find_closing_rules(rules ?: "", &ends_in_drop);
	if (!rules || !(chain->drops_by_policy || ends_in_drop))
		return NULL;

	char *place = choose_place(chain, rules);
	/* Docker's place for the operator's rules is a chain of its own, as firewalld's are. */
	autofree char *more = list(chain, forwards(chain) || is_firewallds(chain) ? "" : place);
	const char *key = forwards(chain) && !is_firewallds(chain) ? "oifname" : "iifname";

	if (!has_rule_for_taps(node, rules, key) && !has_rule_for_taps(node, more, key))
		return place;
	free(place);
	return NULL;
}

static void describe(const struct node *node, const struct base_chain *chain, void *out)
{
	autofree char *place = examine(node, chain);

	if (place)
		buffer_printf(out, "%s %s %s %s\n", chain->hook, chain->family, chain->table,
			      chain->name);
}

int obstacles_find(const struct node *node, struct buffer *out, struct error *err)
{
	return visit_chains(node, describe, out, err);
}

static void add_rules(const struct node *node, const struct base_chain *chain, const char *place)
{
	static const char *const keys[] = { "iifname", "oifname" };
	autofree char *rules = list(chain, place);
	autobuffer struct buffer commands = { 0 };
	bool ends_in_drop;
	uint64_t before = find_closing_rules(rules ?: "", &ends_in_drop);
	autofree char *position =
		before ? xasprintf("position %llu", (unsigned long long)before) : xstrdup("");
	struct error err;

	for (unsigned i = 0; i < 1u + forwards(chain); i++)
		buffer_printf(&commands, "%s rule %s %s %s %s %s \"%s-*\" counter accept\n",
			      before ? "insert" : "add", chain->family, chain->table, place,
			      position, keys[i], node->anchor);
	if (nft_run(commands.data, &err))
		log_line("the chain %s of %s %s now leaves sandboxes' packets to our policy", place,
			 chain->family, chain->table);
	else
		log_line("the chain %s of %s %s drops sandboxes' packets: %s", chain->name,
			 chain->family, chain->table, err.text);
}

static void clear(const struct node *node, const struct base_chain *chain, void *needs_firewalld)
{
	autofree char *place = examine(node, chain);

	if (place && is_firewallds(chain))
		*(bool *)needs_firewalld = true;
	else if (place)
		add_rules(node, chain, place);
}

bool obstacles_clear(const struct node *node)
{
	bool needs_firewalld = false;
	struct error ignored;

	if (!node->settings.offline)
		visit_chains(node, clear, &needs_firewalld, &ignored);
	return needs_firewalld;
}

/* From the whole table, since ufw's chain stays when ufw is turned off. */
static void put_back(const struct node *node, const struct base_chain *chain, void *needs_firewalld)
{
	autofree char *lines = list(chain, "");
	autofree char *ours = xasprintf("ifname \"%s-*\" ", node->anchor);
	char name[64] = "";
	struct error ignored;

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		const char *handle = strstr(line, " accept" HANDLE);
		const char *match = strstr(line, ours);

		if (sscanf(line, " chain %63s", name) == 1 || !match)
			continue;
		*(bool *)needs_firewalld |= is_firewallds(chain);
		if (is_firewallds(chain) || !handle || match != line + strspn(line, "\t") + 1 ||
		    !text_after(match + strlen(ours), "counter ") ||
		    !text_is_name(name, sizeof(name), "-_."))
			continue;

		autofree char *command = xasprintf("delete rule %s %s %s %s", chain->family,
						   chain->table, name, strchr(handle, '#') + 1);

		nft_run(command, &ignored);
	}
}

bool obstacles_put_back(const struct node *node)
{
	bool needs_firewalld = false;
	struct error ignored;

	visit_chains(node, put_back, &needs_firewalld, &ignored);
	return needs_firewalld;
}
