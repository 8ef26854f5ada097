/* The UART and the console behind it. */
#include <fcntl.h>
#include <linux/serial_reg.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "devices/legacy/serial.h"
#include "lib/base/clock.h"
#include "lib/base/fdio.h"
#include "tests/unit/rig/rig.h"
#include "tests/unit/test.h"

static struct rig *rig;
static struct console console;
static struct serial serial;
static int input[2], output[2];

static void plug(int output_fd, uint64_t file_limit)
{
	struct error err;

	rig = rig_new((struct rig_options){ .kind = DEVICE_NONE });
	require(pipe2(input, O_NONBLOCK) == 0);
	require(console_init(&console, &rig->board.loop, input[0], output_fd, file_limit, &err) ==
		0);
	serial_init(&serial, &rig->board, &console, rig->board.ops->open_line(&rig->board, &err));
	rig_start_loop(rig);
	serial_resume(&serial);
}

static void plug_into_pipe(int flags)
{
	require(pipe2(output, flags) == 0 && set_nonblocking(output[0]) == 0);
	plug(output[1], 0);
}

static uint8_t in(unsigned offset)
{
	uint8_t value = 0;

	serial_access(&serial, &(struct access){ offset, &value, 1, false });
	return value;
}

static void out(unsigned offset, uint8_t value)
{
	serial_access(&serial, &(struct access){ offset, &value, 1, true });
}

static void print(size_t len, uint64_t position)
{
	for (size_t i = 0; i < len; i++) {
		uint8_t byte;

		pattern_fill(&byte, 1, position + i);
		out(UART_TX, byte);
	}
}

static void take_output(struct buffer *text)
{
	ssize_t len = read(output[0], buffer_reserve(text, 64 * KIB), 64 * KIB);

	buffer_commit(text, MAX(len, 0));
}

static unsigned interrupts(void)
{
	return rig->lines[0].raised;
}

TEST(output_arrives_by_itself)
{
	autobuffer struct buffer text = { 0 };

	plug_into_pipe(0);
	print(10000, 0);
	for (; text.len < 10000; take_output(&text))
		rig_turn(rig, clock_deadline(10));
	ck_assert(pattern_matches(text.data, 10000, 0));
}

TEST_EACH(unread_output_is_dropped_and_the_newest_is_kept, 2)
{
	autobuffer struct buffer text = { 0 };

	plug_into_pipe(variant ? O_NONBLOCK : 0);
	for (uint64_t at = 0; at < MIB; at += 4096) {
		print(4096, at);
		require(in(UART_LSR)&UART_LSR_THRE);
		console_drain(&console);
		rig_turn(rig, 0);
	}
	ck_assert_uint_gt(console.dropped, 0);
	for (; !console_drain(&console); take_output(&text))
		rig_turn(rig, clock_deadline(10));
	take_output(&text);
	ck_assert_uint_eq(text.len + console.dropped, MIB);
	ck_assert(pattern_matches(text.data + text.len - CONSOLE_RING_SIZE, CONSOLE_RING_SIZE,
				  MIB - CONSOLE_RING_SIZE));
}

TEST(file_stops_at_its_limit_and_takes_the_last_words)
{
	autobuffer struct buffer text = { 0 };
	autoclose int file = rig_temporary_file();

	plug(file, 1000);
	print(2000, 0);
	while (file_size(file) < 1000 || console.writing)
		rig_turn(rig, clock_deadline(10));
	print(200000, 2000);
	rig_settle(rig);
	ck_assert_int_eq(file_size(file), 1000);
	while (!console_drain(&console))
		rig_turn(rig, clock_deadline(10));
	lseek(file, 0, SEEK_SET);
	read_to_end(file, &text, MIB);
	ck_assert_uint_eq(text.len, 1000 + CONSOLE_RING_SIZE);
	ck_assert(pattern_matches(text.data + 1000, CONSOLE_RING_SIZE, 202000 - CONSOLE_RING_SIZE));
}

TEST(output_to_a_closed_pipe_is_counted_as_dropped)
{
	signal(SIGPIPE, SIG_IGN);
	plug_into_pipe(0);
	close(output[0]);
	print(100, 0);
	while (!console_drain(&console))
		rig_turn(rig, clock_deadline(10));
	print(100, 0);
	ck_assert(console_drain(&console));
	ck_assert_uint_eq(console.dropped, 200);
}

static int unread_input(void)
{
	int len;

	require(ioctl(input[0], FIONREAD, &len) == 0);
	return len;
}

TEST(input_flood_is_read_only_as_the_fifo_empties)
{
	uint8_t data[4000];

	plug_into_pipe(0);
	pattern_fill(data, sizeof(data), 0);
	ck_assert_int_eq(write_full(input[1], data, sizeof(data)), 0);
	rig_settle(rig);
	ck_assert_int_eq(unread_input(), sizeof(data));
	out(UART_IER, UART_IER_RDI);
	for (size_t i = 0; i < sizeof(data); i++) {
		while (!(in(UART_LSR)&UART_LSR_DR))
			rig_turn(rig, UINT64_MAX);
		rig_settle(rig);
		require(unread_input() >= (int)(sizeof(data) - i - SERIAL_FIFO_SIZE));
		require(in(UART_IIR) == UART_IIR_RDI && in(UART_RX) == data[i]);
	}
	ck_assert_uint_eq(interrupts(), sizeof(data) / SERIAL_FIFO_SIZE);
	ck_assert_uint_eq(in(UART_RX), 0);
}

TEST(input_that_hangs_up_is_left_alone)
{
	plug_into_pipe(0);
	out(UART_IER, UART_IER_RDI);
	rig_settle(rig);
	close(input[1]);
	while (!console.input_ended)
		rig_turn(rig, UINT64_MAX);

	uint64_t turns = rig->board.loop.turns;

	in(UART_RX);
	rig_settle(rig);
	ck_assert_uint_eq(rig->board.loop.turns, turns);
}

TEST(registers_pass_the_probe_for_a_16550a)
{
	plug_into_pipe(0);
	out(UART_SCR, 0xa5);
	ck_assert_uint_eq(in(UART_SCR), 0xa5);
	out(UART_IER, 0xf0);
	ck_assert_uint_eq(in(UART_IER), 0);
	out(UART_FCR, UART_FCR_ENABLE_FIFO);
	ck_assert_uint_eq(in(UART_IIR), 0xc0 | UART_IIR_NO_INT);
	ck_assert(in(UART_MSR)&UART_MSR_DCD);
	out(UART_MCR, UART_MCR_LOOP | UART_MCR_OUT2 | UART_MCR_RTS);
	ck_assert_uint_eq(in(UART_MCR), 0x1a);
	ck_assert_uint_eq(in(UART_MSR), UART_MSR_DCD | UART_MSR_CTS);
	out(UART_LCR, UART_LCR_DLAB);
	out(UART_DLL, 12);
	ck_assert_uint_eq(in(UART_DLL), 12);
	ck_assert_uint_eq(in(UART_LCR), UART_LCR_DLAB);
	ck_assert_uint_eq(console.produced, 0);
}

TEST(loopback_cannot_overfill_the_fifo)
{
	plug_into_pipe(0);
	out(UART_IER, UART_IER_RDI);
	out(UART_MCR, UART_MCR_LOOP);
	print(100, 0);
	ck_assert_int_eq(write_full(input[1], "0123456789abcdefghij", 20), 0);
	while (!serial.received)
		rig_turn(rig, UINT64_MAX);
	ck_assert_uint_eq(serial.fifo_len, 2 * SERIAL_FIFO_SIZE);
	out(UART_FCR, UART_FCR_CLEAR_RCVR);
	ck_assert(!(in(UART_LSR)&UART_LSR_DR));
}

TEST(wide_or_distant_access_is_ignored)
{
	uint8_t data[2] = { 'a', 'b' };

	plug_into_pipe(0);
	serial_access(&serial, &(struct access){ UART_TX, data, 2, true });
	out(SERIAL_REGISTERS, 'c');
	ck_assert_uint_eq(console.produced, 0);
}

static bool reload(void)
{
	struct error err;
	struct state state = { .err = &err };

	serial_pause(&serial);
	serial_transfer(&serial, &state);
	state.loading = true;
	serial_init(&serial, &rig->board, &console, 0);
	serial_transfer(&serial, &state);
	buffer_free(&state.bytes);
	return !state.failed;
}

TEST(transmit_interrupt_is_raised_again_after_a_restore)
{
	plug_into_pipe(0);
	out(UART_IER, UART_IER_THRI);
	ck_assert_uint_eq(in(UART_IIR), UART_IIR_THRI);
	ck_assert_uint_eq(in(UART_IIR), UART_IIR_NO_INT);
	out(UART_TX, 'a');
	ck_assert(reload());
	ck_assert_uint_eq(interrupts(), 2);
	serial_resume(&serial);
	ck_assert_uint_eq(interrupts(), 3);
	ck_assert_uint_eq(in(UART_IIR), UART_IIR_THRI);
}

TEST(saved_fifo_that_is_too_long_is_refused)
{
	struct error err;
	struct state state = { .loading = true, .err = &err };

	plug_into_pipe(0);
	memset(buffer_reserve(&state.bytes, 100), 0x7f, 100);
	buffer_commit(&state.bytes, 100);
	serial_transfer(&serial, &state);
	buffer_free(&state.bytes);
	assert_contains(err.text, "FIFO length");
	ck_assert_uint_eq(serial.fifo_len, 0);
}
