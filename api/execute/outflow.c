#include "api/execute/outflow.h"

#include "api/proxy/sites.h"
#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#define REFUSAL                                                                                \
	"this run has read the account's data, which an inspection could carry out; make the " \
	"inspection first, or in a run of its own"

static bool stays_on_node(const char *kind)
{
	return text_after(kind, "jwt-") || text_equal(kind, "caller");
}

/* As loosely as an inspection matches when it hands out a token. */
static bool mentions_private_port(struct daemon *daemon, const char *url)
{
	const struct site *site;

	for (size_t i = 0; *url && i < SITE_BUCKETS; i++)
		LIST_FOREACH(site, &daemon->sites[i], link)
			if (!site->row.is_public && strcasestr(url, site->row.label))
				return true;
	return false;
}

static bool leads_to_own_port(struct daemon *daemon, const char *url, int64_t account)
{
	const char *host = text_after(url, "https://") ?: "";
	autofree char *label = xstrndup(host, strcspn(host, "."));
	autofree char *name = xasprintf("%s.%s", label, daemon->setup->domain);
	const struct site *site = sites_find(daemon, label);
	const char *rest = text_after(host, name);

	return site && site->row.account == account && rest && !strchr(rest, '@') &&
	       strchr(":/", *rest);
}

const char *outflow_judge(struct outflow *outflow, struct daemon *daemon, const json_t *operation,
			  const json_t *input)
{
	const char *kind = text_after(text_field(operation, "pattern"), "/v1/inspect/");
	const char *url = text_field(input, "url");

	outflow->has_read_account |= !kind;
	if (!kind || stays_on_node(kind))
		return NULL;
	if (outflow->has_read_account ||
	    (outflow->has_read_own_port && !leads_to_own_port(daemon, url, outflow->account)))
		return REFUSAL;
	outflow->has_read_own_port |= mentions_private_port(daemon, url);
	return NULL;
}
