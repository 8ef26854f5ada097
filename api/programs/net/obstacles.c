#include "api/programs/net/obstacles.h"

#include <stdio.h>

#include "api/programs/net/nft.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

/* Docker's place for such rules is a chain of its own, so for forwarding the whole table counts. */
static bool mentions_taps(const char *hook, const char *family, const char *table,
			  const char *chain)
{
	bool forwards = text_equal(hook, "forward");
	autofree char *command = xasprintf("list %s %s %s %s", forwards ? "table" : "chain", family,
					   table, forwards ? "" : chain);
	struct error ignored;

	return strstr(nft_run(command, &ignored) ?: "",
		      forwards ? "oifname \"sbx" : "iifname \"sbx");
}

static bool matters(const struct node *node, const char *hook, const char *family)
{
	bool has_ipv4 = text_equal(family, "ip") || text_equal(family, "inet");

	if (text_equal(hook, "forward"))
		return has_ipv4 || (text_equal(family, "ip6") && node->facts.ipv6.family);
	return has_ipv4 && text_equal(hook, "input");
}

int obstacles_find(const struct node *node, struct buffer *out, struct error *err)
{
	const char *listing = nft_run("list chains", err);
	autofree char *lines = xstrdup(listing ?: "");
	char family[16] = "", table[64] = "", chain[64] = "", hook[16];

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
		if (sscanf(line, "table %15s %63s", family, table) == 2 ||
		    sscanf(line, " chain %63s", chain) == 1)
			continue;
		if (sscanf(line, " type filter hook %15s", hook) == 1 &&
		    strstr(line, "policy drop") && text_is_name(table, sizeof(table), "-_.") &&
		    text_is_name(chain, sizeof(chain), "-_.") && matters(node, hook, family) &&
		    !mentions_taps(hook, family, table, chain))
			buffer_printf(out, "%s %s %s %s\n", hook, family, table, chain);
	}
	return listing ? 0 : -1;
}
