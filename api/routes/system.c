#include "api/routes/router.h"
#include "api/sandbox/spares.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/version.h"
#include "lib/proto/walls.h"

#define CONTACT_LASTS_NS (NS_PER_S * 90 * 24 * 3600)

/* While the daemon stops, the router answers 503 instead. */
void route_health(struct request *request)
{
	answer_json(request->exchange, 200, json_pack("{ss}", "status", "ok"));
}

/* RFC 9116 */
void route_security_contact(struct request *request)
{
	const char *contact = request->daemon->setup->security_contact;
	char expiry[CLOCK_TEXT_SIZE];

	if (!contact) {
		answer_error(request->exchange, 404,
			     "the operator has named no contact; 'sbx up --security-contact' does");
		return;
	}
	clock_format(clock_wall_ns() + CONTACT_LASTS_NS, expiry);

	autofree char *text = xasprintf("Contact: %s\nExpires: %s\n", contact, expiry);

	exchange_answer(request->exchange, 200, "Content-Type: text/plain; charset=utf-8\r\n", text,
			strlen(text));
}

void route_status(struct request *request)
{
	const struct daemon_setup *setup = request->daemon->setup;

	answer_json(request->exchange, 200,
		    json_pack("{ss ss ss sb sI sI so s{si si} sO*}", "version", SANDBOXER_VERSION,
			      "guestKernel", setup->kit.kernel_version, "storage",
			      setup->reflinks ? "reflink" : "copy", "emulated", setup->emulated,
			      "memoryLimitMib", (json_int_t)setup->memory_limit_mib,
			      "templateLimitMib", (json_int_t)setup->template_limit_mib, "walls",
			      walls_to_json(setup->walls), "ready", "monitors",
			      spares_count(request->daemon, false), "sandboxes",
			      spares_count(request->daemon, true), "allowedInternal",
			      setup->allowed_internal));
}

void route_shutdown(struct request *request)
{
	struct error err;
	struct fields f = fields_begin(request->body, &err);
	bool keeps_running = fields_bool(&f, "keepRunning", false);

	if (!request_fields_ok(request, &f))
		return;
	if (keeps_running && request->daemon->setup->ends_its_host) {
		answer_error(request->exchange, 409,
			     "the emulated host ends with its daemon, so sandboxes cannot go on "
			     "running; 'sbx down' saves them with their memory");
		return;
	}
	exchange_answer(request->exchange, 204, NULL, NULL, 0);
	daemon_stop(request->daemon, keeps_running);
}
