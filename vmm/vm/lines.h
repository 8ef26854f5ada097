/* The board, on KVM: interrupts leave by irqfd and kicks arrive by ioeventfd. */
#pragma once

#include "devices/base/board.h"

struct vm;

struct line {
	int fd;
	uint32_t gsi;
	bool routed;
	uint64_t address;
	uint32_t data;
};

struct lines {
	struct line *items;
	unsigned count;
	/* Setting the routes is slow, so until lines_commit changes are only collected. */
	bool committed;
};

extern const struct board_ops lines_board_ops;

/* Gives a line that pulses one of the interrupt controller's pins, or -1. */
int lines_open_pin(struct vm *vm, uint32_t pin, struct error *err);
int lines_commit(struct vm *vm, struct error *err);
void lines_destroy(struct lines *lines);
