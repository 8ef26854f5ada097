/* What the routes for files share: the reading of their parameters into a frame for the agent. */
#pragma once

#include "api/routes/agent_request.h"

struct file_request {
	struct request *request;
	struct agent_request *call;
	struct fields fields; /* the query, or for POST the body */
	struct error err;
	size_t frame;
};

/* Begins call's frame, with the user. */
void file_request_begin(struct file_request *file, struct request *request,
			struct agent_request *call, enum wire_type type);
/* Each adds the parameter of this name to it. A path is required. */
void file_request_put_path(struct file_request *file, const char *name, enum wire_tag tag);
void file_request_put_flag(struct file_request *file, const char *name, enum wire_tag tag);
void file_request_put_mode(struct file_request *file);
/* A parameter's exact bytes, which hold no NUL. False if it is absent or wrong. */
bool file_request_bytes(struct file_request *file, const char *name, size_t max_len,
			struct buffer *bytes);
/* Sends it, or answers 400. Either way it takes call over. */
void file_request_start(struct file_request *file);

/* For on_connected, and for each sign of progress: the agent has 10 minutes until the next. */
void file_request_renew_timeout(struct agent_request *call);
