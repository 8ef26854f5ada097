/* A 16550A UART whose transmitter is always ready. */
#pragma once

#include "devices/base/board.h"
#include "devices/base/state.h"
#include "devices/legacy/console.h"

#define SERIAL_REGISTERS 8
#define SERIAL_FIFO_SIZE 16

struct serial {
	struct board *board;
	struct console *console;
	unsigned line; /* edge-triggered */
	bool line_is_high;
	bool paused;

	uint8_t interrupt_enable, line_control, modem_control, fifo_control, scratch;
	uint8_t divisor[2];
	bool transmit_interrupt;
	/* Twice the size: a read from the host can land after loopback has filled it. */
	uint8_t fifo[2 * SERIAL_FIFO_SIZE];
	uint32_t fifo_len;

	uint64_t received;
};

/* It starts paused. */
void serial_init(struct serial *serial, struct board *board, struct console *console,
		 unsigned line);
void serial_access(struct serial *serial, const struct access *access);
void serial_pause(struct serial *serial);
void serial_resume(struct serial *serial);
void serial_transfer(struct serial *serial, struct state *state);
