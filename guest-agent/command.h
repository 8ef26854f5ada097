/*
 * Commands. Each has an id and keeps its latest output by offset, so it outlives any connection
 * and a reader can pick up where it left off. Each has a cgroup, so a kill reaches its whole tree.
 */
#pragma once

#include <sys/queue.h>

#include "lib/wire.h"

#define COMMANDS_RUNNING_MAX 1024
/* Of each stream. Older output is dropped, which a reader sees as a jump in the offset. */
#define OUTPUT_KEPT_MAX MIB
/* Finished commands stay readable until there are more of them, or of their output, than this. */
#define FINISHED_KEPT_MAX 256
#define FINISHED_OUTPUT_MAX (8 * MIB)

enum {
	STREAM_OUT,
	STREAM_ERR,
	STREAMS
};

struct output {
	int fd;
	struct buffer kept;
	uint64_t end;	/* the offset just after what is kept */
	bool held_back; /* a reader is too far behind for more to be taken */
};

struct command {
	TAILQ_ENTRY(command) link;
	char id[WIRE_ID_MAX + 1]; /* empty once it is forgotten */
	char cgroup[48];	  /* empty once it is removed */
	bool cgroup_was_busy;
	pid_t pid; /* 0 once it has exited */
	int wait_status;
	uint64_t deadline_ns; /* 0: none */
	bool timed_out;
	unsigned readers;

	int input_fd;
	struct buffer input;
	bool input_ends; /* once the buffer is written */
	struct output outputs[STREAMS];
};

struct commands {
	TAILQ_HEAD(command_list, command) all; /* newest first */
	unsigned running;
	uint64_t started;
	bool reaped; /* some process has ended since the last tidying */
};

void commands_init(struct commands *commands);
struct command *commands_find(struct commands *commands, const char *id);
struct command *commands_start(struct commands *commands, const char *id,
			       const struct wire_frame *exec, const struct buffer *environment,
			       struct error *err);
/* Collects every child that has exited, orphans too. */
void commands_reap(struct commands *commands);
/* Kills what has timed out and frees what is no longer needed. Gives the next deadline. */
uint64_t commands_tidy(struct commands *commands);

void command_read_output(struct command *command, struct output *output);
void command_write_input(struct command *command);
void command_signal(struct command *command, int signal);
