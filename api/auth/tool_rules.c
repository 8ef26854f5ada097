#include "api/auth/tool_rules.h"

#include "api/operation/catalog.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

static const char *const leave_names[] = { "other-sandboxes", "public-ports", "environments" };

/* They change nothing. listHostedPorts is not among them, since it shows tokens. */
static const char *const by_default[] = {
	"getStatus",	  "listSandboxes",     "getSandbox",	 "getLog",
	"getMetrics",	  "getSandboxNetwork", "listProcesses",	 "listCommands",
	"getCommand",	  "listFiles",	       "statFile",	 "readFile",
	"listSnapshots",  "getSnapshot",       "listImages",	 "getImage",
	"decodeJwt",	  "verifyJwt",	       "inspectDns",	 "inspectSpf",
	"inspectDmarc",	  "inspectDkim",       "inspectHeaders", "inspectTls",
	"traceRedirects", "inspectCors",       "inspectCaller",	 NULL
};
/* Their answers would put a key, or a way to one, into the guest. */
static const char *const giving_keys[] = {
	"createKey",	"replaceKey",	   "createSignIn",  "createAccount", "replaceFirstKey",
	"closeAccount", "closeOwnAccount", "reopenAccount", "reopenByCode",  NULL
};

static bool is_among(const char *id, const char *const ids[])
{
	while (*ids && !text_equal(*ids, id))
		ids++;
	return *ids;
}

int tool_rules_add_leave(struct tool_rules *rules, const char *name, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(leave_names); i++) {
		if (text_equal(leave_names[i], name)) {
			rules->leaves |= BIT(i);
			return 0;
		}
	}
	return error_set(err, 0, "give other-sandboxes, public-ports or environments");
}

int tool_rules_add_operation(struct tool_rules *rules, const char *id, struct error *err)
{
	if (!json_object_get(catalog_operations(), id))
		return error_set(err, 0, "%.100s is no operationId in the API's openapi.yaml", id);
	if (is_among(id, giving_keys))
		return error_set(err, 0, "%s would hand a key to the guest; leave it out", id);
	if (text_equal(id, "executeCode"))
		return error_set(err, 0, "with %s, code could multiply its limits; leave it out",
				 id);
	rules->more_operations = rules->more_operations ?: json_object();
	return json_object_set_new(rules->more_operations, id, json_true());
}

bool tool_rules_allow_operation(const struct tool_rules *rules, const char *id)
{
	return is_among(id, by_default) || json_object_get(rules->more_operations, id);
}

char *tool_rules_remedy(enum tool_leave leave)
{
	return xasprintf("the operator can allow that with 'sbx up --mcp-allow %s'",
			 leave_names[__builtin_ctz(leave)]);
}
