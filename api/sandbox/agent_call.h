/* Blocking requests to a guest's agent, for jobs. Each has a time limit. */
#pragma once

#include "api/sandbox/machine.h"
#include "api/store/sandbox_rows.h"
#include "lib/proto/wire.h"

/* No frame that an agent has reason to send is larger. */
#define AGENT_FRAME_MAX (WIRE_DATA_MAX + KIB)
#define AGENT_TIMEOUT_MS 60000
/* The code of a failure that the agent itself reports. */
#define AGENT_REFUSED EREMOTEIO

/* Connects to the machine's vsock socket, and puts the line that asks for the port in request. */
int agent_connect(const char *id, unsigned port, struct buffer *request, struct error *err);
/*
 * Reads from what has come back: first the monitor's "OK" line, which sets *greeted, then frames.
 * Gives the bytes used, with frame->type 0 for the line; 0 if more are needed; or -1.
 */
ssize_t agent_parse(const struct buffer *received, bool *greeted, struct wire_frame *frame,
		    struct error *err);
/* Adds an object of strings as ENV fields. */
void agent_put_env(struct buffer *frame, json_t *env);

int agent_wait_until_up(const struct machine *machine, struct error *err);
/*
 * Gives the guest fresh entropy, the time, and this sandbox's identity, addresses and environment,
 * and thaws its commands. A new one gets SSH host keys of its own too.
 */
int agent_start(struct machine *machine, const struct sandbox_row *sandbox, bool is_new,
		struct error *err);
/* Runs a shell that does next to nothing, and waits for its exit, whatever the status. */
int agent_try_command(const char *id, struct error *err);
/* Sees the answer's frames as they come. With -1 the request fails. */
struct agent_listener {
	int (*on_frame)(void *context, const struct wire_frame *frame, struct error *err);
	void *context;
};

/* Sends a SCRUB with these fields and then the bytes, and waits for its end. */
int agent_scrub(const char *id, const struct buffer *fields, const struct buffer *bytes,
		const struct agent_listener *listener, struct error *err);
/* A request with no fields: SYNC, FREEZE, THAW or RAISE_FIREWALL. */
int agent_ask(const char *id, enum wire_type type, struct error *err);
