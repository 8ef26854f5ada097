/*
 * The real daemon on the caller's thread, with a database and one running sandbox, in a folder that
 * has nothing else. Every job fails before it starts, so no monitor runs and no file is written.
 */
#pragma once

#include "tests/fuzz/http_client.h"

#define BENCH_KEY "k"
#define BENCH_SANDBOX_ID "0123456789abcdef"
#define BENCH_SANDBOX "/v1/sandboxes/box"
#define BENCH_HEAD_END " HTTP/1.1\r\nAuthorization: Bearer " BENCH_KEY

struct bench {
	struct http_client client;
	/* The far end of the daemon's latest connection to an agent, or -1. */
	int agent_fd;
	/* Unless NULL, an agent says this at once and hangs up. */
	const struct buffer *agent_script;
};

void bench_set_up(void);
/* Connects a client. */
struct bench *bench_begin(void);
void bench_send(struct bench *bench, struct input piece);
void bench_send_as_agent(struct bench *bench, const void *data, size_t len);
/* Runs the daemon until it has nothing to do. */
void bench_settle(struct bench *bench);
/* Hangs up, and puts the daemon back as it was. */
void bench_end(struct bench *bench);
