#include "devices/legacy/serial.h"

#include <linux/serial_reg.h>
#include <string.h>

#define IIR_FIFOS_ENABLED 0xc0

static uint8_t pending_interrupt(const struct serial *serial)
{
	if (serial->fifo_len && serial->interrupt_enable & UART_IER_RDI)
		return UART_IIR_RDI;
	if (serial->transmit_interrupt && serial->interrupt_enable & UART_IER_THRI)
		return UART_IIR_THRI;
	return UART_IIR_NO_INT;
}

static void update(struct serial *serial)
{
	bool high = pending_interrupt(serial) != UART_IIR_NO_INT;

	if (serial->paused)
		return;
	if (high && !serial->line_is_high)
		serial->board->ops->raise_line(serial->board, serial->line);
	serial->line_is_high = high;
	/* Input waits in the host until a driver listens, since drivers clear the FIFO first. */
	if (!serial->fifo_len && serial->interrupt_enable & UART_IER_RDI)
		console_want_input(serial->console, SERIAL_FIFO_SIZE);
}

static void on_input(void *context, const uint8_t *data, size_t len)
{
	struct serial *serial = context;

	len = MIN(len, sizeof(serial->fifo) - serial->fifo_len);
	memcpy(serial->fifo + serial->fifo_len, data, len);
	serial->fifo_len += len;
	serial->received += len;
	update(serial);
}

void serial_init(struct serial *serial, struct board *board, struct console *console, unsigned line)
{
	*serial = (struct serial){
		.board = board,
		.console = console,
		.line = line,
		.paused = true,
		.line_control = UART_LCR_WLEN8,
		.divisor = { 1 },
	};
	console->on_input = on_input;
	console->context = serial;
}

static uint8_t take_byte(struct serial *serial)
{
	uint8_t byte = serial->fifo[0];

	if (!serial->fifo_len)
		return 0;
	memmove(serial->fifo, serial->fifo + 1, --serial->fifo_len);
	return byte;
}

static uint8_t modem_status(const struct serial *serial)
{
	uint8_t control = serial->modem_control;

	if (!(control & UART_MCR_LOOP))
		return UART_MSR_DCD | UART_MSR_DSR | UART_MSR_CTS;
	return (control & UART_MCR_DTR ? UART_MSR_DSR : 0) |
	       (control & UART_MCR_RTS ? UART_MSR_CTS : 0) |
	       (control & UART_MCR_OUT1 ? UART_MSR_RI : 0) |
	       (control & UART_MCR_OUT2 ? UART_MSR_DCD : 0);
}

static uint8_t read_register(struct serial *serial, unsigned offset)
{
	uint8_t cause = pending_interrupt(serial);

	switch (offset) {
	case UART_RX:
		return take_byte(serial);
	case UART_IER:
		return serial->interrupt_enable;
	case UART_IIR:
		if (cause == UART_IIR_THRI)
			serial->transmit_interrupt = false;
		return cause |
		       (serial->fifo_control & UART_FCR_ENABLE_FIFO ? IIR_FIFOS_ENABLED : 0);
	case UART_LCR:
		return serial->line_control;
	case UART_MCR:
		return serial->modem_control;
	case UART_LSR:
		return UART_LSR_THRE | UART_LSR_TEMT | (serial->fifo_len ? UART_LSR_DR : 0);
	case UART_MSR:
		return modem_status(serial);
	default:
		return serial->scratch;
	}
}

static void write_register(struct serial *serial, unsigned offset, uint8_t value)
{
	switch (offset) {
	case UART_TX:
		if (!(serial->modem_control & UART_MCR_LOOP))
			console_put(serial->console, value);
		else if (serial->fifo_len < SERIAL_FIFO_SIZE)
			serial->fifo[serial->fifo_len++] = value;
		serial->transmit_interrupt = true;
		break;
	case UART_IER:
		if (value & ~serial->interrupt_enable & UART_IER_THRI)
			serial->transmit_interrupt = true;
		serial->interrupt_enable = value & 0x0f;
		break;
	case UART_FCR:
		if (value & UART_FCR_CLEAR_RCVR)
			serial->fifo_len = 0;
		serial->fifo_control = value;
		break;
	case UART_LCR:
		serial->line_control = value;
		break;
	case UART_MCR:
		serial->modem_control = value & 0x1f;
		break;
	case UART_SCR:
		serial->scratch = value;
		break;
	}
}

void serial_access(struct serial *serial, const struct access *access)
{
	bool is_divisor = serial->line_control & UART_LCR_DLAB && access->offset <= UART_DLM;

	if (access->len != 1 || access->offset >= SERIAL_REGISTERS)
		return;
	if (is_divisor && access->is_write)
		serial->divisor[access->offset] = access->data[0];
	else if (is_divisor)
		access->data[0] = serial->divisor[access->offset];
	else if (access->is_write)
		write_register(serial, access->offset, access->data[0]);
	else
		access->data[0] = read_register(serial, access->offset);
	update(serial);
}

void serial_pause(struct serial *serial)
{
	serial->paused = true;
}

/* An edge that was on its way at a snapshot is in no saved state, so it is raised again. */
void serial_resume(struct serial *serial)
{
	serial->paused = false;
	serial->line_is_high = false;
	update(serial);
}

void serial_transfer(struct serial *serial, struct state *state)
{
	state_value(state, serial->interrupt_enable);
	state_value(state, serial->line_control);
	state_value(state, serial->modem_control);
	state_value(state, serial->fifo_control);
	state_value(state, serial->scratch);
	state_value(state, serial->divisor);
	state_bool(state, &serial->transmit_interrupt);
	state_count(state, &serial->fifo_len, sizeof(serial->fifo), "serial FIFO length");
	state_bytes(state, serial->fifo, serial->fifo_len);
}
