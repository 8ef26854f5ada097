/* A build's output, on its way from the job to the client. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "api/core/call.h"

struct build_log {
	pthread_mutex_t lock;
	struct buffer unsent;
	struct buffer last; /* the job's own */
};

/* Job. It waits while the client is far behind, unless it is told to give up. */
void build_log_add(struct build_log *log, const char *data, size_t len,
		   const atomic_bool *gives_up);
/* Sends what has come, as an event. Unless that is the end, it sends none to a congested client. */
void build_log_send(struct build_log *log, struct call *call, bool is_end);
/* Job. The builder's last word on what went wrong, for the caller to free. */
char *build_log_complaint(const struct build_log *log);
void build_log_free(struct build_log *log);
