#include "api/core/call.h"
#include "api/core/lifecycle/spares.h"
#include "api/core/upkeep/start.h"
#include "lib/base/version.h"
#include "lib/proto/walls.h"

#define CONTACT_LASTS_NS (NS_PER_S * 90 * 24 * 3600)

/* While the daemon stops, this is refused like any other. */
void op_get_health(struct call *call)
{
	call_give(call, json_pack("{ss}", "status", "ok"));
}

/* RFC 9116 */
void op_get_security_contact(struct call *call)
{
	const char *contact = call->core->settings->security_contact;
	char expiry[CLOCK_TEXT_SIZE];

	if (!contact) {
		call_refuse(
			call, FAULT_NOT_FOUND,
			"the operator has named no contact; the setting \"security-contact\" does");
		return;
	}
	clock_format(clock_wall_ns() + CONTACT_LASTS_NS, expiry);
	autofree char *text = xasprintf("Contact: %s\nExpires: %s\n", contact, expiry);

	call_write(call, "text/plain; charset=utf-8", text, strlen(text));
	call_end(call);
}

void op_get_status(struct call *call)
{
	const struct settings *settings = call->core->settings;
	const struct host *host = call->core->host;

	call_give(call,
		  json_pack("{ss ss ss ss sb sI sI so s{si si} sO sb}", "version",
			    SANDBOXER_VERSION, "guestKernel", host->kit.kernel_version,
			    "cpuBaseline", cpu_baseline_names[settings->cpu_baseline], "storage",
			    host->reflinks ? "reflink" : "copy", "emulated", host->emulated,
			    "memoryLimitMib", (json_int_t)settings_memory_limit_mib(settings),
			    "templateLimitMib", (json_int_t)settings->template_limit, "walls",
			    walls_to_json(host->walls), "ready", "monitors", spares_count(false),
			    "sandboxes", spares_count(true), "allowedInternal",
			    settings->allow_internal, "offline", settings->offline));
}

void op_shut_down(struct call *call)
{
	bool keeps_running = flag_or(call->input, "keepRunning", false);

	if (keeps_running && call->core->host->ends_with_daemon) {
		call_refuse(call, FAULT_CONFLICT,
			    "the emulated host ends with its daemon, so sandboxes cannot go on "
			    "running; without \"keepRunning\" they are saved with their memory");
		return;
	}
	call_give(call, NULL);
	core_stop(call->core, keeps_running);
}
