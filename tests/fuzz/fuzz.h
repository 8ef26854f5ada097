/* What the fuzz targets share. A program holds several, and --target=NAME chooses one. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "tests/unit/rig/require.h"

/* What is left of the fuzzer's bytes. */
struct input {
	const uint8_t *data;
	size_t len;
};

struct fuzz_target {
	const char *name;
	void (*run)(struct input *input);
	void (*make_seeds)(void);
	void (*set_up)(void); /* may be NULL */
};

void fuzz_register(const struct fuzz_target *target);

#define FUZZ_TARGET(...)                                                  \
	__attribute__((constructor)) static void register_target(void)    \
	{                                                                 \
		static const struct fuzz_target target = { __VA_ARGS__ }; \
		fuzz_register(&target);                                   \
	}

/*
 * An input that drives a device is a list of these, each followed by len bytes. What the numbers
 * mean is up to the action.
 */
struct step {
	uint8_t action;
	uint8_t which;
	uint8_t len;
	uint32_t number;
	uint64_t value;
} __attribute__((packed));

/* Gives the step's bytes, or NULL at the end of the input. */
const uint8_t *input_next_step(struct input *input, struct step *step);

/* These add to the seed that seed_finish writes out. */
void seed_bytes(const void *data, size_t len);
/* Single quotes become double ones, for the sake of JSON. */
void seed_text(const char *text);
#define seed_step(...) seed_step_with(NULL, 0, __VA_ARGS__)
#define seed_step_with(data, size, ...) \
	seed_add_step((struct step){ .len = (size), .action = __VA_ARGS__ }, data)
void seed_add_step(struct step step, const void *data);
void seed_finish(void);

/* A file in memory with these contents. */
int fuzz_file(const void *data, size_t len);
/* A Unix socket that listens on an abstract name of the kernel's choice. */
int fuzz_listener(void);
