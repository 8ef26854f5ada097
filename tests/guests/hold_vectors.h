#pragma once

#include <stdint.h>

#define LANES_MAX 32

struct holding {
	volatile int is_held, is_over;
};

/* Fills a register with 1, 4, 7 and so on, sets is_held, and stores the register once is_over. */
void hold(struct holding *shared, uint64_t lanes[LANES_MAX]);
