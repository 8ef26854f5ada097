/*
 * Commands. Each has an id and keeps its latest output by offset, so it outlives any connection
 * and a reader can pick up where it left off. Each has a cgroup, so a kill reaches its whole tree.
 */
#pragma once

#include <sys/queue.h>

#include "guest-agent/commands/workload.h"
#include "lib/proto/wire.h"

#define COMMANDS_RUNNING_MAX 1024
/* Of each stream. Older output is dropped, which a reader sees as a jump in the offset. */
#define OUTPUT_KEPT_MAX MIB
/*
 * Finished commands stay readable until there are more of them, or of their output, than this.
 * Those whose exit nobody has read are counted apart, so that the others cannot push them out.
 */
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
	const struct workload *workload;
	char cgroup[24]; /* in that of the workload; empty once it is removed */
	bool cgroup_was_busy;
	uint64_t number; /* in the order of their starts */
	uint64_t started_ns;
	struct buffer shown_args;     /* each ends in a NUL */
	struct buffer shown_settings; /* for E2B: fields with its own folder and variables */
	pid_t pid;		      /* 0 once it has exited */
	int wait_status;
	bool exit_was_read;
	uint64_t deadline_ns; /* 0: none */
	bool timed_out;
	bool was_killed;       /* by us */
	uint64_t memory_kills; /* in the workload, before its start */
	uint64_t memory_limit; /* if running into that has ended it */
	unsigned readers;

	bool has_terminal;
	int terminal_fd; /* the command's side, held until it exits so that ours stays usable */
	int input_fd;
	struct buffer input;
	bool input_is_mid_line;
	bool input_ends; /* once the buffer is written */
	struct output outputs[STREAMS];
};

struct commands {
	const struct workload *workload;
	TAILQ_HEAD(command_list, command) all; /* the latest to start or finish first */
	unsigned running;
	uint64_t started;
	bool keeps_nothing; /* no output that nobody is reading, and no command that has finished */
	bool reaped;	    /* some process has ended since the last tidying */
};

void commands_init(struct commands *commands, const struct workload *workload);
struct command *commands_find(struct commands *commands, const char *id);
/* A refusal for a limit has the code EAGAIN. */
struct command *commands_start(struct commands *commands, const char *id,
			       const struct wire_frame *exec, const struct wire_frame *defaults,
			       struct error *err);
/* For every child that has been reaped, orphans too. */
void commands_child_exited(struct commands *commands, pid_t pid, int wait_status);
/* Kills what has timed out and frees what is no longer needed. Gives the next deadline. */
uint64_t commands_tidy(struct commands *commands);

void command_read_output(struct command *command, struct output *output);
void command_write_input(struct command *command);
void command_add_input(struct command *command, struct wire_field data, bool ends);
void command_signal(struct command *command, int signal);
