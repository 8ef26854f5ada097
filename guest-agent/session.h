/* One connection from the host. Its requests are answered in order; closing it ends no command. */
#pragma once

#include "guest-agent/boot/host_clock.h"
#include "guest-agent/commands/command.h"
#include "guest-agent/commands/history.h"
#include "guest-agent/identity/identity.h"
#include "guest-agent/net/network.h"
#include "guest-agent/net/tunnels.h"

struct agent {
	struct identity identity;
	struct host_clock clock;
	struct workload workload;
	struct network network;
	struct tunnels tunnels;
	struct commands commands;
	struct history history;
	LIST_HEAD(, session) sessions;
	pid_t preloader; /* which may outlive its session; or 0 */
};

struct session {
	LIST_ENTRY(session) link;
	int fd;
	struct buffer received, sending;
	bool stalled; /* the next request waits for a command to take its input */
	bool failed;  /* it closes once the error is sent */
	pid_t worker; /* the child that has taken the connection over, or 0 */
	struct command *attached;
	uint64_t offsets[STREAMS];
};

void session_open(struct agent *agent, int fd);
void session_close(struct session *session);
/* Closes the session whose worker this was, if any. */
void sessions_child_exited(struct agent *agent, pid_t pid);

short session_poll_events(const struct session *session);
/* False if the session is over. */
bool session_receive(struct session *session, short events);
/* Answers what it can, sends output, and holds back a command that is far ahead. As above. */
bool session_advance(struct agent *agent, struct session *session);
