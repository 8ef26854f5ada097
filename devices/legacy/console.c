#include "devices/legacy/console.h"

#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/alloc.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

/* A UART moves a byte at a time. Waiting a moment turns a line into one write. */
#define GATHER_NS (2 * NS_PER_MS)
#define CURRENT_POSITION ((uint64_t)-1)

static void flush(struct loop_task *task)
{
	struct console *console = container_of(task, struct console, flush_task);

	if (console->writing)
		return;
	while (console->consumed < console->produced && console->chunk_len < CONSOLE_CHUNK_SIZE &&
	       console->file_room) {
		console->chunk[console->chunk_len++] =
			console->ring[console->consumed++ % CONSOLE_RING_SIZE];
		console->file_room--;
	}
	console->writing = console->chunk_len;
	if (console->writing)
		loop_submit(console->loop, &console->write_op);
}

static void prepare_write(struct loop_op *op, struct io_uring_sqe *sqe)
{
	struct console *console = container_of(op, struct console, write_op);

	io_uring_prep_write(sqe, console->output_slot, console->chunk, console->chunk_len,
			    CURRENT_POSITION);
}

static void complete_write(struct loop_op *op, int result, unsigned flags)
{
	struct console *console = container_of(op, struct console, write_op);

	console->writing = false;
	if (result == -EAGAIN) {
		loop_watch_arm(&console->output_ready);
		return;
	}
	if (result > 0) {
		console->chunk_len -= result;
		memmove(console->chunk, console->chunk + result, console->chunk_len);
	} else if (result != -EINTR) {
		console->output_failed = true;
		console->dropped += console->chunk_len + console->produced - console->consumed;
		console->consumed = console->produced;
		console->chunk_len = 0;
	}
	flush(&console->flush_task);
}

void console_put(struct console *console, uint8_t byte)
{
	console->ring[console->produced++ % CONSOLE_RING_SIZE] = byte;
	if (console->output_failed || console->produced - console->consumed > CONSOLE_RING_SIZE) {
		console->consumed++;
		console->dropped++;
	} else if (console->file_room && !console->chunk_len && !console->flush_task.scheduled) {
		/* The very first byte is the sign of life that a supervisor may be waiting for. */
		loop_schedule(console->loop, &console->flush_task,
			      console->produced == 1 ? 0 : clock_now_ns() + GATHER_NS);
	}
}

bool console_drain(struct console *console)
{
	console->file_room = UINT64_MAX;
	if (!console->chunk_len)
		flush(&console->flush_task);
	return !console->chunk_len;
}

static void prepare_read(struct loop_op *op, struct io_uring_sqe *sqe)
{
	struct console *console = container_of(op, struct console, read_op);

	io_uring_prep_read(sqe, console->input_slot, console->input, console->wanted,
			   CURRENT_POSITION);
}

static void retry_read(struct loop_task *task)
{
	struct console *console = container_of(task, struct console, retry_task);

	loop_submit(console->loop, &console->read_op);
}

static void complete_read(struct loop_op *op, int result, unsigned flags)
{
	struct console *console = container_of(op, struct console, read_op);

	if ((result == -EAGAIN || result == -EINTR) && !console->input_ready.failed) {
		loop_watch_arm(&console->input_ready);
		return;
	}
	console->reading = false;
	console->input_ended = result <= 0;
	if (result > 0)
		console->on_input(console->context, console->input, result);
}

void console_want_input(struct console *console, unsigned len)
{
	if (console->reading || console->input_ended || !len)
		return;
	console->reading = true;
	console->wanted = MIN(len, sizeof(console->input));
	loop_submit(console->loop, &console->read_op);
}

int console_init(struct console *console, struct loop *loop, int input_fd, int output_fd,
		 uint64_t file_limit, struct error *err)
{
	struct stat st;
	bool is_file = fstat(output_fd, &st) == 0 && S_ISREG(st.st_mode);

	*console = (struct console){
		.loop = loop,
		.write_op = { .prepare = prepare_write, .complete = complete_write },
		.read_op = { .prepare = prepare_read, .complete = complete_read },
		.flush_task.run = flush,
		.retry_task.run = retry_read,
		.file_room = is_file ? file_limit : UINT64_MAX,
		.input_ended = input_fd < 0,
		/* Not cleared, so that a quiet guest costs no memory for it. */
		.ring = xrealloc(NULL, CONSOLE_RING_SIZE),
	};
	console->output_slot = loop_add_file(loop, output_fd, err);
	console->input_slot = input_fd < 0 ? 0 : loop_add_file(loop, input_fd, err);
	if (console->output_slot < 0 || console->input_slot < 0)
		return -1;
	loop_watch_init(&console->output_ready, loop, console->output_slot, POLLOUT,
			&console->flush_task);
	loop_watch_init(&console->input_ready, loop, console->input_slot, POLLIN,
			&console->retry_task);
	return 0;
}

void console_destroy(struct console *console)
{
	free(console->ring);
}
