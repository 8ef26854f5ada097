/* Blocking requests to a guest's agent, for jobs. Each has a time limit. */
#pragma once

#include "api/node/node.h"

/* No frame that an agent has reason to send is larger. */
#define AGENT_FRAME_MAX (WIRE_DATA_MAX + KIB)

/* Connects to the machine's vsock socket, and puts the line that asks for the port in request. */
int agent_connect(const char *id, unsigned port, struct buffer *request, struct error *err);
/*
 * Reads from what has come back: first the monitor's "OK" line, which sets *greeted, then frames.
 * Gives the bytes used, with frame->type 0 for the line; 0 if more are needed; or -1.
 */
ssize_t agent_parse(const struct buffer *received, bool *greeted, struct wire_frame *frame,
		    struct error *err);
int agent_wait_until_up(const struct machine *machine, struct error *err);
/* Gives the connection, which is ready for another request. A refusal is FAULT_SANDBOX_FAILED. */
int agent_exchange(const char *id, enum wire_type type, const struct buffer *fields,
		   uint64_t deadline, struct error *err);
/* Runs a shell that does next to nothing, and waits for its exit, whatever the status. */
int agent_try_command(const char *id, struct error *err);
/* Sees the answer's frames as they come. With -1 the request fails. */
struct agent_listener {
	int (*on_frame)(void *context, const struct wire_frame *frame, struct error *err);
	void *context;
};

/* Sends a request and then the bytes, and waits for its end. Any of the three may be NULL. */
int agent_converse(const char *id, enum wire_type type, const struct buffer *fields,
		   const struct buffer *bytes, const struct agent_listener *listener,
		   uint64_t timeout_ms, struct error *err);
/* ranges has a struct disk_range after another, in order. */
int agent_preload(const char *id, const struct buffer *ranges, struct error *err);
/* For a guest that was restored with a larger disk, of this many bytes. */
int agent_grow_disk(const char *id, uint64_t size, struct error *err);
/* A request with no fields: SYNC, FREEZE, THAW or RAISE_FIREWALL. */
int agent_ask(const char *id, enum wire_type type, struct error *err);
