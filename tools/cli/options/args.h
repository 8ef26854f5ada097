/* Options, from one table that gives both the parser and --help. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"

/* Which commands take an option. */
enum option_group {
	FOR_SANDBOX = 1 << 0,
	FOR_COMMAND = 1 << 1,
	FOR_JSON = 1 << 2,
	FOR_UP = 1 << 3,
	FOR_DOCTOR = 1 << 4,
	FOR_LOGS = 1 << 5,
	FOR_TERMINAL = 1 << 6,
	FOR_DETACH = 1 << 7,
	FOR_ATTACH = 1 << 8,
	FOR_KILL = 1 << 9,
	FOR_COPY = 1 << 10,
	FOR_FILES = 1 << 11,
	FOR_FORK = 1 << 12,
	FOR_LASTING = 1 << 13,
	FOR_STOP = 1 << 14,
	FOR_IMAGE = 1 << 15,
	FOR_LS = 1 << 16,
	FOR_NET = 1 << 17,
	FOR_HOST = 1 << 18,
	FOR_SSH = 1 << 19,
	FOR_ENV = 1 << 20,
	FOR_KEY = 1 << 21,
	FOR_WEBHOOK = 1 << 22,
	FOR_ACCOUNT = 1 << 23,
	FOR_RETENTION = 1 << 24,
	FOR_RECORDS = 1 << 25,
	FOR_USAGE = 1 << 26,
	FOR_DOWN = 1 << 27,
	FOR_LINK = 1 << 28,
	FOR_MOUSE = 1 << 29,
	FOR_INSPECT = 1 << 30,
	FOR_EXECUTE = 1u << 31,
	FOR_SNAPSHOT = 1ull << 32,
	FOR_TREE = 1ull << 33,
	FOR_SYNC = 1ull << 34,
	FOR_VOLUME = 1ull << 35,
	FOR_RM = 1ull << 36,
	FOR_PRUNE = 1ull << 37,
	FOR_MAIN = 1ull << 38,
	FOR_CODE = 1ull << 39,
	FOR_E2B = 1ull << 40,
	FOR_RUN = 1ull << 41,
	FOR_PULL = 1ull << 42,
	FOR_BUILD = 1ull << 43,
	FOR_IMAGES = 1ull << 44,
	FOR_RMI = 1ull << 45,
	FOR_COMMIT = 1ull << 46,
	FOR_LOGIN = 1ull << 47,
	FOR_NODE = 1ull << 48,
};

struct args {
	json_t *sandbox; /* as the API takes it */
	json_t *command;
	json_t *env;
	json_t *file_env; /* of --env-file, which ends up in env unless --env has the name */
	json_t *named;	  /* options that only their own command reads, by their long names */
	json_t *settings; /* the daemon's, by their names */
	json_t *body;	  /* of a request that is not about a sandbox */
	bool json, emulate, self_test, help;
	bool has_dashes; /* "--" ended the options */
	char **operands;
	int operand_count;
};

/*
 * Options may stand anywhere among the first own_operands operands. From the next one on, or after
 * "--", everything is an operand. argv starts at the command's name.
 */
int args_parse(struct args *args, int argc, char **argv, uint64_t groups, int own_operands,
	       struct error *err);
/* Puts a word before the operands. There is room for one. */
void args_prepend(struct args *args, const char *operand);
void args_print_options(uint64_t groups);
/* K=V, or K alone for the value that it has here. */
int args_set_variable(json_t *env, const char *pair, struct error *err);
