#include "vmm/control/events.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "vmm/config/options.h"

/* Takes status over; it may be NULL. A pause of a VM that is paused is no event. */
static void announce(struct server *server, const char *name, json_t *status)
{
	const char *last = json_string_value(json_object_get(server->last_event, "event")) ?: "";
	json_t *event = json_pack("{ss sI so*}", "event", name, "time_ms",
				  (json_int_t)(clock_wall_ns() / NS_PER_MS), "exit_status", status);

	if (text_equal(name, last) || (text_equal(name, "resumed") && !text_equal(last, "paused")))
		json_decref(event);
	else
		server_announce(server, event);
}

static bool has_text(const struct control_request *request, const char *field, const char *text)
{
	return text_equal(json_string_value(json_object_get(request->body, field)) ?: "", text);
}

void events_follow_request(struct server *server, const struct control_request *request,
			   const struct control_reply *reply)
{
	bool is_load = text_equal(request->path, "/snapshot/load");

	if (reply->status != 204)
		return;
	if (is_load || has_text(request, "action_type", "InstanceStart"))
		announce(server, "started", NULL);
	if (has_text(request, "state", "Paused") ||
	    (is_load && !json_is_true(json_object_get(request->body, "resume_vm"))))
		announce(server, "paused", NULL);
	if (has_text(request, "state", "Resumed"))
		announce(server, "resumed", NULL);
}

int events_report_exit(struct server *server, int status)
{
	if (status == EXIT_GUEST_PANICKED)
		announce(server, "panicked", NULL);
	announce(server, "exited", json_integer(status));
	return status;
}
