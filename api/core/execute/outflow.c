#include "api/core/execute/outflow.h"

#include "api/store/port_rows.h"

#define REFUSAL                                                                                \
	"this run has read the account's data, which an inspection could carry out; make the " \
	"inspection first, or in a run of its own"

static bool stays_on_node(const char *kind)
{
	return text_after(kind, "jwt-") || text_equal(kind, "caller");
}

/* As loosely as an inspection matches when it hands out a token. */
static bool mentions_private_port(const struct port_list *ports, const char *url)
{
	for (size_t i = 0; i < ports->count; i++)
		if (!ports->all[i].is_public && strcasestr(url, ports->all[i].label))
			return true;
	return false;
}

static bool leads_to_port(const struct port_list *ports, const char *domain, const char *url)
{
	for (size_t i = 0; i < ports->count; i++) {
		autofree char *start = xasprintf("https://%s.%s", ports->all[i].label, domain);
		const char *rest = text_after(url, start);

		if (rest && !strchr(rest, '@') && strchr(":/", *rest))
			return true;
	}
	return false;
}

const char *outflow_judge(struct outflow *outflow, const struct call *outer,
			  const struct operation *operation, const json_t *input)
{
	const char *kind = text_after(operation->pattern, "/v1/inspect/"),
		   *url = text_field(input, "url");
	autoports struct port_list own = { 0 };
	struct error ignored;

	outflow->has_read_account |= !kind;
	if (!kind || stays_on_node(kind))
		return NULL;
	if (port_rows_list(outer->core->store, NULL, outer->caller.account.serial, &own, &ignored) <
	    0)
		return "the account's hosted ports cannot be read";
	if (outflow->has_read_account || (outflow->has_read_own_port &&
					  !leads_to_port(&own, outer->core->settings->domain, url)))
		return REFUSAL;
	outflow->has_read_own_port |= mentions_private_port(&own, url);
	return NULL;
}
