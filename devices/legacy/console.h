/*
 * The host's end of the serial port. The guest never waits for it: output goes into a ring of the
 * newest bytes, which the loop writes out, and what the ring overwrites is counted as dropped.
 */
#pragma once

#include "devices/base/loop.h"

#define CONSOLE_RING_SIZE (64 * KIB)
#define CONSOLE_CHUNK_SIZE 4096

struct console {
	struct loop *loop;

	int output_slot;
	struct loop_op write_op;
	struct loop_task flush_task;
	struct loop_watch output_ready;
	uint64_t produced, consumed, dropped;
	uint64_t file_room; /* a regular file takes only this much more until the guest stops */
	bool writing, output_failed;
	unsigned chunk_len;
	char chunk[CONSOLE_CHUNK_SIZE];
	char *ring;

	int input_slot;
	struct loop_op read_op;
	struct loop_task retry_task;
	struct loop_watch input_ready;
	bool reading, input_ended;
	unsigned wanted;
	uint8_t input[16];
	void (*on_input)(void *context, const uint8_t *data, size_t len);
	void *context;
};

/* input_fd may be -1. Even after a failure the console is ready for console_destroy. */
int console_init(struct console *console, struct loop *loop, int input_fd, int output_fd,
		 uint64_t file_limit, struct error *err);
void console_destroy(struct console *console);

void console_put(struct console *console, uint8_t byte);
/* Has on_input called once, with at most len bytes. */
void console_want_input(struct console *console, unsigned len);
/* For a guest that has stopped: lets a full file take the last words too. True once all is out. */
bool console_drain(struct console *console);
