/* The command line. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "vmm/jail/jail.h"

enum exit_status {
	EXIT_GUEST_STOPPED = 0,
	EXIT_ERROR = 1,
	EXIT_USAGE = 2,
	EXIT_GUEST_PANICKED = 3,
	EXIT_SIGNAL_BASE = 128,
};

#define FIXED_DRIVES_REFUSAL "another disk needs a monitor without --fixed-drives"

struct options {
	const char *id;
	const char *api_socket; /* NULL with --no-api or --api-fd */
	int api_fd;
	const char *config_file;
	uint64_t console_limit;
	bool uses_pci, no_keyboard, fixed_drives;
	bool only_describes; /* then the other options are not checked */
	json_t *outputs;     /* the sections "logger" and "metrics" as flags give them, or NULL */
	struct jail jail;
};

/* 1 to go on, 0 if all is done (--help), or -1. */
int options_parse(struct options *options, int argc, char **argv, struct error *err);
