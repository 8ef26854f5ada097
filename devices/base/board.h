/* All that a device is handed of the machine around it. Calls are made with the loop locked. */
#pragma once

#include <stdbool.h>

#include "devices/base/loop.h"
#include "devices/base/ram.h"

struct board;

struct board_ops {
	/* Gives the number of a new message-signalled interrupt line, or -1. */
	int (*open_line)(struct board *board, struct error *err);
	void (*route_line)(struct board *board, unsigned line, uint64_t address, uint32_t data);
	void (*raise_line)(struct board *board, unsigned line);
	/* Asks that writes to address signal event_fd with no exit. It need not succeed. */
	void (*set_doorbell)(struct board *board, int event_fd, uint64_t address, bool attached);
};

struct board {
	struct ram ram;
	struct loop loop;
	const struct board_ops *ops;
};

/* One access by a vCPU to a register. */
struct access {
	uint64_t offset;
	uint8_t *data; /* little-endian; a read finds it zeroed */
	unsigned len;  /* 1 to 8 */
	bool is_write;
};

static inline uint64_t access_value(const struct access *access)
{
	uint64_t value = 0;

	for (unsigned i = 0; i < access->len; i++)
		value |= (uint64_t)access->data[i] << (8 * i);
	return value;
}

static inline void access_reply(const struct access *access, uint64_t value)
{
	for (unsigned i = 0; i < access->len; i++)
		access->data[i] = value >> (8 * i);
}

static inline bool access_fits(const struct access *access, uint64_t size)
{
	return access->offset <= size && access->len <= size - access->offset;
}
