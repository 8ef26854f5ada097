#include "api/front/e2b/traffic.h"

#include "api/core/callers.h"
#include "api/core/notes.h"
#include "api/front/e2b/routes.h"
#include "api/front/e2b/tokens.h"
#include "api/gateway/access.h"
#include "api/gateway/visit.h"

#define ENVD_PORT 49983
#define INTERPRETER_PORT 49999
#define PORT_MARK "${PORT}"

static char *masked_host(const json_t *note, uint16_t port)
{
	const char *mask = given_text(note, "maskedHost"),
		   *mark = mask ? strstr(mask, PORT_MARK) : NULL;

	return mark ? xasprintf("%.*s%u%s", (int)(mark - mask), mask, port,
				mark + strlen(PORT_MARK))
		    : xstrdup(mask ?: "");
}

/* Fills in who may visit. Gives false if the key that opened the sandbox's ports has ended. */
static bool read_access(struct core *core, const struct http_parser *request, const json_t *note,
			struct port_row *row, struct caller *holder)
{
	const char *shown = http_header(request, "E2B-Traffic-Access-Token") ?: "";
	struct caller visitor;

	if (caller_from_key_id(core, text_field(note, "portKey"), holder, &(struct error){ 0 }) <=
	    0)
		return false;

	/* Each key has a token of its own, which ends with it. */
	autojson json_t *token = token_for_traffic(
		row->sandbox_id, token_opens_ports(core, row->sandbox_id, shown, &visitor)
					 ? visitor.key.id
					 : holder->key.id);

	copy_text(row->token, json_string_value(token));
	row->account = holder->account.serial;
	row->is_public = flag_or(note, "isPublic", false);
	row->wakes = flag_or(note, "autoResume", false);
	return true;
}

static void visit(const struct handing *handing, struct exchange *exchange, struct port_row *row)
{
	struct core *core = handing->core;
	autojson json_t *note = notes_get(core, 0, NOTE_OF_SANDBOX, row->sandbox_id);
	autofree char *host = masked_host(note, row->port);
	struct caller holder;
	bool is_open = read_access(core, &exchange->request, note, row, &holder);

	if (hand_over_for_sandbox(handing, exchange, row->sandbox_id,
				  access_wakes(&exchange->request, row)))
		return;
	if (!is_open) {
		visit_refuse(exchange, 403, PROXY_NEEDS_E2B_TOKEN);
		return;
	}

	struct site *site = sites_put_unstored(core, row, holder.key.id, host);

	if (site)
		proxy_serve_site(site, exchange);
	else
		visit_refuse(exchange, 503,
			     "too many of this sandbox's ports are in use; try again later");
}

bool e2b_serve_name(struct core *core, struct exchange *exchange, const char *label)
{
	autofree char *digits = xstrndup(label, strcspn(label, "-"));
	const char *sandbox = text_after(label + strlen(digits), "-") ?: "";
	const struct handing handing = proxy_handing(core);
	struct port_row row = { 0 };
	uint64_t port;

	if (text_equal(label, "api"))
		return e2b_hand_over(&handing, exchange, "") || e2b_serve(core, exchange, "");
	if (!is_machine_id(sandbox) || *digits == '0' || !text_to_number(digits, UINT16_MAX, &port))
		return false;
	if (port == ENVD_PORT || port == INTERPRETER_PORT)
		return e2b_hand_over(&handing, exchange, sandbox) ||
		       e2b_serve(core, exchange, sandbox);
	row.port = port;
	copy_text(row.label, label);
	copy_text(row.sandbox_id, sandbox);
	visit(&handing, exchange, &row);
	return true;
}
