/*
 * Requests that may block, on a slow disk or in /proc, each get a child of PID 1. It takes the
 * connection over, so plain blocking calls give back-pressure, and the connection ends with it.
 */
#pragma once

#include "lib/proto/wire.h"

struct worker {
	int fd;
	struct wire_frame request;
	const struct wire_frame *defaults; /* the sandbox's variables, user and folder */
	char *path, *new_path;		   /* the request's, with any ~ replaced; or empty */
	struct upload_memory *memory;	   /* only for requests that carry files */
	struct buffer received;
	size_t received_used; /* by the frame that was handed out last */
	struct buffer out;    /* frames that have not been sent yet */
};

/* It runs as the request's user, in the default directory. OK or ERROR is sent when it returns. */
typedef int worker_task(struct worker *worker, struct error *err);

/* Ends a frame in out, and sends that if there is enough. Without a host, the worker exits. */
void worker_end_frame(struct worker *worker, size_t frame);
void worker_flush(struct worker *worker);
void worker_send_bytes(struct worker *worker, const char *data, size_t len);
/* The next piece of what the host sends. Gives 1, 0 at its end, or -1. */
int worker_receive_bytes(struct worker *worker, struct wire_field *bytes, struct error *err);
/* The last frame. */
void worker_send_ok(struct worker *worker);
void worker_send_error(struct worker *worker, const struct error *err);
/* By the request's EXCLUDE fields. The first argument is the worker. */
bool worker_excludes(void *context, const char *name, bool is_folder);
