#include "api/programs/net/obstacles.h"

#include <regex.h>
#include <stdio.h>

#include "api/programs/net/nft.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define RULE_INDENT "\t\t"
/* Its fifth group is there if it drops. Where nft cannot translate iptables, it writes xt. */
#define CLOSING_RULE                                                                           \
	"^\t*(counter packets [0-9]+ bytes [0-9]+ |limit rate [^ ]+ (burst [0-9]+ packets )?|" \
	"log( prefix \"[^\"]*\"| level [a-z]+| flags [a-z]+)* |xt target \"?log\"? )*"         \
	"(# |comment |(drop|reject|xt target \"?reject))"

/* One of another table that packets pass on their way through the host, or to it. */
struct base_chain {
	char hook[16], family[16], table[64], name[64];
	bool drops_by_policy;
};

typedef void chain_visitor(const struct node *node, const struct base_chain *chain, void *context);

static bool matters(const struct node *node, const struct base_chain *chain)
{
	bool has_ipv4 = text_equal(chain->family, "ip") || text_equal(chain->family, "inet");

	/* firewalld has further tables for the moment of a reload, and for its panic mode. */
	if (text_after(chain->table, "sandboxer") || text_after(chain->table, "firewalld_") ||
	    !text_is_name(chain->table, sizeof(chain->table), "-_.") ||
	    !text_is_name(chain->name, sizeof(chain->name), "-_."))
		return false;
	return (has_ipv4 || (text_equal(chain->family, "ip6") && node->facts.ipv6.family)) &&
	       (text_equal(chain->hook, "forward") || text_equal(chain->hook, "input"));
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
static char *choose_place(const struct base_chain *chain)
{
	autofree char *rules = list(chain, chain->name);
	autofree char *of_ufw = xasprintf("ufw%s-after-%s",
					  text_equal(chain->family, "ip6") ? "6" : "", chain->hook);

	return xstrdup(strstr(rules ?: "", of_ufw) ? of_ufw : chain->name);
}

/* Whether a rule is for every packet, and only notes it or ends it. Sets drops if it ends it. */
static bool is_closing(const char *rule, bool *drops)
{
	static regex_t pattern;
	static bool is_compiled;
	regmatch_t parts[6];

	if (!is_compiled && regcomp(&pattern, CLOSING_RULE, REG_EXTENDED | REG_ICASE) != 0)
		abort();
	is_compiled = true;

	bool matches = regexec(&pattern, rule, ARRAY_SIZE(parts), parts, 0) == 0;

	*drops |= matches && parts[5].rm_so >= 0;
	return matches;
}

/* A chain such as "log and drop" closes, and a blocklist does not. */
static bool jumps_to_closing_chain(const struct base_chain *chain, const char *rule, bool *drops)
{
	const char *verb = strstr(rule, "jump ") ?: strstr(rule, "goto ");
	autofree char *before = xasprintf("%.*s# ", verb ? (int)(verb - rule) : 0, rule);
	bool target_drops = false;
	char name[64];

	if (!verb || !is_closing(before, &target_drops) || sscanf(verb, "%*s %63s", name) != 1 ||
	    !text_is_name(name, sizeof(name), "-_."))
		return false;

	autofree char *lines = list(chain, name);

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
		if (text_after(line, RULE_INDENT) && !is_closing(line, &target_drops))
			return false;
	*drops |= target_drops;
	return target_drops;
}

/* Gives the instance's digit if add_rules wrote this rule, or 0. */
static char instance_of(const char *rule)
{
	char digit = 0;
	int end = 0;

	sscanf(rule, " %*1[io]ifname \"sbx%c-*\" counter packets %*u bytes %*u accept #%n", &digit,
	       &end);
	return end ? digit : 0;
}

struct layout {
	uint64_t closing;	/* the handle of the first of the closing rules at the end, or 0 */
	bool ends_in_drop;	/* by one of those */
	unsigned own_count;	/* of this node's rules */
	bool own_are_misplaced; /* ahead of the operator's, or behind a drop */
	struct buffer removal;	/* the commands that delete them */
};

static void layout_free(struct layout *layout)
{
	buffer_free(&layout->removal);
}

#define autolayout __attribute__((cleanup(layout_free)))

static struct layout read_layout(const struct node *node, const struct base_chain *chain,
				 const char *name)
{
	autofree char *lines = list(chain, name);
	struct layout layout = { 0 };

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		const char *comment = strrchr(line, '#');
		unsigned long long handle;

		if (!text_after(line, RULE_INDENT) || !comment || !text_after(comment, "# handle "))
			continue;
		handle = strtoull(text_after(comment, "# handle "), NULL, 10);
		if (instance_of(line) == node->anchor[3]) {
			layout.own_count++;
			layout.own_are_misplaced |= layout.ends_in_drop;
			buffer_printf(&layout.removal, "delete rule %s %s %s handle %llu\n",
				      chain->family, chain->table, name, handle);
		} else if (is_closing(line, &layout.ends_in_drop) ||
			   jumps_to_closing_chain(chain, line, &layout.ends_in_drop)) {
			layout.closing = layout.closing ?: handle;
		} else if (!instance_of(line)) {
			layout.closing = 0;
			layout.ends_in_drop = false;
			layout.own_are_misplaced |= layout.own_count > 0;
		}
	}
	return layout;
}

static bool drops_by_default(const struct node *node, const struct base_chain *chain)
{
	autolayout struct layout layout = read_layout(node, chain, chain->name);

	return chain->drops_by_policy || layout.ends_in_drop;
}

/* Anywhere in the table, since Docker, ufw and firewalld keep such rules in chains of their own. */
static bool table_names(const struct base_chain *chain, const char *key, const char *interfaces)
{
	autofree char *rules = list(chain, "");
	autofree char *match = xasprintf("%s \"%s*\"", key, interfaces);

	return rules && strstr(rules, match);
}

static bool firewalld_has_ours(const struct node *node, const struct base_chain *chain)
{
	autofree char *taps = xasprintf("%s-", node->anchor);

	return is_firewallds(chain) && table_names(chain, "iifname", taps);
}

static void describe(const struct node *node, const struct base_chain *chain, void *out)
{
	autofree char *place = choose_place(chain);
	autolayout struct layout layout = read_layout(node, chain, place);

	if (!layout.own_count && drops_by_default(node, chain) &&
	    !firewalld_has_ours(node, chain) && !table_names(chain, "ifname", "sbx"))
		buffer_printf(out, "%s %s %s %s\n", chain->hook, chain->family, chain->table,
			      chain->name);
}

int obstacles_find(const struct node *node, struct buffer *out, struct error *err)
{
	return visit_chains(node, describe, out, err);
}

static void add_rules(struct buffer *out, const struct node *node, const struct base_chain *chain,
		      const char *place, uint64_t before)
{
	autofree char *position =
		before ? xasprintf("position %llu", (unsigned long long)before) : xstrdup("");

	for (const char *way = forwards(chain) ? "io" : "i"; *way; way++)
		buffer_printf(out, "%s rule %s %s %s %s %cifname \"%s-*\" counter accept\n",
			      before ? "insert" : "add", chain->family, chain->table, place,
			      position, *way, node->anchor);
}

struct errand {
	bool wants_way, needs_firewalld;
};

static void reconcile(const struct node *node, const struct base_chain *chain, void *context)
{
	struct errand *errand = context;
	bool is_wanted = errand->wants_way && drops_by_default(node, chain) &&
			 !table_names(chain, "ifname", "sbx");

	if (is_firewallds(chain)) {
		errand->needs_firewalld |= errand->wants_way
						   ? is_wanted && !firewalld_has_ours(node, chain)
						   : firewalld_has_ours(node, chain);
		return;
	}

	autofree char *place = choose_place(chain);
	autolayout struct layout layout = read_layout(node, chain, place);
	struct error err;

	if (layout.own_count == (is_wanted ? 1u + forwards(chain) : 0) && !layout.own_are_misplaced)
		return;
	if (is_wanted)
		add_rules(&layout.removal, node, chain, place, layout.closing);
	if (!nft_run(layout.removal.data, &err))
		log_line("change sandboxes' rules in the chain %s of %s %s: %s", place,
			 chain->family, chain->table, err.text);
	else if (!layout.own_count)
		log_line("the chain %s of %s %s now leaves sandboxes' packets to our policy", place,
			 chain->family, chain->table);
}

static bool reconcile_all(const struct node *node, bool wants_way)
{
	struct errand errand = { .wants_way = wants_way };
	struct error ignored;

	visit_chains(node, reconcile, &errand, &ignored);
	return errand.needs_firewalld;
}

bool obstacles_clear(const struct node *node)
{
	return !node->settings.offline && reconcile_all(node, true);
}

bool obstacles_put_back(const struct node *node)
{
	return reconcile_all(node, false);
}
